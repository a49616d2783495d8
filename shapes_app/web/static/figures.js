// Numbers as text. A win probability is a percentage, and a change in it is in percentage points.

export const percent = (chance, digits) => `${(100 * chance).toFixed(digits)}%`;

/** In hundredths of a percentage point. Sums are taken of these, so that they are right as shown. */
export const hundredths = (probability) => Math.round(10000 * probability);

export const points = (size) => (Math.abs(size) / 100).toFixed(2);

export const signedPoints = (size) => `${size > 0 ? "+" : size < 0 ? "−" : ""}${points(size)}`;

/** The CSS class for a change. */
export const tone = (size) => (size > 0 ? "gain" : size < 0 ? "loss" : "muted");
