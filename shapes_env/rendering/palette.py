"""The colours that pictures and charts share. The browser table's style sheet has the same ones."""

from shapes_env.rules import CIRCLE, OCTAGON, SQUARE, TRIANGLE

INK = "#1e2a2b"
MUTED = "#65706f"
LINE = "#d9d2c3"
PAPER = "#fbf8f1"
HOLLOW = "#ece6d8"
FELT = "#17453f"
DARK_FELT = "#10332f"
GOLD = "#f5c451"

OF_SHAPE = {CIRCLE: "#2f6fd0", TRIANGLE: "#eda11c", SQUARE: "#cf4229", OCTAGON: "#6b4aa8"}
OF_SEAT = ("#0f8a78", "#c2417e", "#3d63c9", "#b86e0c", "#6b4aa8", "#56626b")
