"""Why a mesh is drawn or rendered at full detail. Code compares the members; the values are for people."""

from collections.abc import Mapping
from enum import Enum


class Reason(Enum):
    # The object
    NOT_A_MESH = "it is not a mesh with faces"
    SHAPE_KEYS = "it has shape keys that are animated"
    EMITS_INSTANCES = "it places instances or particles on its surface"
    DEFORMING_PARENT = "its parent deforms it"
    ANIMATED_MESH = "its mesh is animated"
    DEFORMING_MODIFIER = "a modifier deforms it"
    ANIMATED_MODIFIER = "a modifier of it is animated"

    # Its materials
    DISPLACED = "its material displaces its vertices"
    SHOWS_TOPOLOGY = "its material shows its topology"
    UNMEASURABLE = "its material reads something that cannot be measured"
    GENERATED_COORDINATES = "it has modifiers, and its material uses generated coordinates"

    # Its levels
    IS_A_LEVEL = "it is a level of another object"
    SEVERAL_MESHES = "its modifiers give more than one mesh"
    BEING_EDITED = "it is being edited"
    NOT_EVALUATED = "it is disabled, so its modifiers give no result"
    SIMPLE_ALREADY = "it is simple already"
    NO_LEVELS = "it has no levels yet"
    NEEDED = "the picture needs its detail"
    NO_SIMPLER = "it cannot be made any simpler"
    OUTDATED = "it has changed since its levels were made, or an early release made them: generate them again"
    READS_MORE = "its material now reads an attribute that its levels lack: generate them again"

    # In a bake
    LINE_ART = "Freestyle or Line Art draws its edges"
    CLOUD_OR_LINE = "it is a cloud or a line"
    ALWAYS_KEEP = "it is set to Always Keep"
    SCRIPTED = "a script that did not run may move it"
    OUT_OF_SCOPE = "it is out of scope"
    READ_BY_ANOTHER = "another object reads it, or scatters it in a way that cannot be followed"
    READ_BY_DRIVER = "a driver reads its modifiers or its geometry"
    IN_ANOTHER_SCENE = "another scene shows it"
    SIMULATED = "it is part of a simulation"
    WOULD_BE_RENAMED = "it is linked, and a local copy would be renamed"
    MAY_SCATTER = "its modifiers may give more than one mesh"
    CHANGES_OVER_TIME = "its modifiers give another mesh on some frames"
    ADAPTIVE_SUBDIVISION = "it has adaptive subdivision"
    NO_TILES = "it is huge, and only meshoptimizer can make it coarser in places"
    NO_POSED_LEVELS = "it deforms, and only meshoptimizer can make such a mesh lighter"
    POSES = "it deforms, and the picture needs its detail in some pose"
    SHARED_HAIR = "several objects share it, so the render holds it only once"
    SHARES_A_FULL_MESH = "it shares its mesh with one that keeps it"

    # In a scatter
    TOO_MANY_PROTOTYPES = "the scatter has too many"
    NESTED_INSTANCES = "it has instances of its own, or is not a mesh"
    COLLECTION_DIFFERS = "its collection differs between viewport and render"
    ANIMATED = "it is animated"
    LIGHT_LINKED = "light linking names it"
    MODIFIERS_DIFFER = "its modifiers differ between viewport and render"
    LOOKS_LIKE_ANOTHER = "another object in the scatter has the same mesh"

    # It has levels, but a stand-in cannot draw them
    CANNOT_SEPARATE = "what it places cannot be drawn one by one"
    TOO_MANY_PARTS = "it places too many objects to draw them one by one"
    OWN_DISPLAY = "it has display settings of its own"
    OWN_LOOK = "this shading shows its ray settings or light links, or its material reads Object Info or a property"
    SHOWS_WIRES = "a viewport shows wires"
    SHOWS_NAMES = "a viewport colours objects at random, or by Cryptomatte"
    TOO_MANY_COLOURS = "the scene has over 64 object colours"
    STAND_INS_OFF = "stand-ins are switched off"
    LOCAL_COLLECTIONS = "a viewport has its own collection visibility"
    SEVERAL_VIEW_LAYERS = "windows show different view layers"
    LINKED_SCENE = "the scene is linked from a library"


def in_words(reasons: Mapping[str, Reason]) -> dict[str, str]:
    """Reasons by object name, as the public interface gives them."""
    return {name: reason.value for name, reason in reasons.items()}
