"""The colours that every picture, segment and report shares, as red, green and blue from 0 to 255."""

Colour = tuple[int, int, int]

# Blue, amber and red stay distinct for the colour-blind, and none of them says "healthy".
SCORE_COLOURS: dict[int, Colour] = {1: (43, 131, 186), 2: (230, 145, 0), 3: (200, 45, 45)}
STATUS_COLOURS: dict[str, Colour] = {"ok": (30, 125, 85), "review": (180, 95, 0), "refused": (200, 45, 45)}
REFERENCE_COLOUR: Colour = (70, 200, 130)
RAISED_COLOUR: Colour = (225, 80, 200)
DIVIDER_COLOUR: Colour = (90, 90, 90)
OUTLINE_COLOURS: dict[str, Colour] = {
    "brain": (255, 200, 60),
    "ventricles": (40, 170, 255),
    "cerebellum": REFERENCE_COLOUR,
}
