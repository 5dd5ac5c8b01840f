// Where on the screen an overlay goes.

/** @typedef {import("@earendil-works/pi-tui").OverlayOptions} Options */

const USUAL_WIDTH = 80;

/** Cells, from a number or a percentage. @param {number | string | undefined} size @param {number} whole */
const cells = (size, whole) => (typeof size === "string" ? Math.floor((Number.parseFloat(size) * whole) / 100) : size);

/** @param {number} value @param {number} least @param {number} most */
const within = (value, least, most) => Math.max(least, Math.min(value, most));

/**
 * @param {(width: number) => string[]} render @param {Options} options
 * @param {{ columns: number, rows: number }} terminal
 */
export function place(render, options, { columns, rows }) {
  const { margin = 0, anchor = "center" } = options;
  const sides = typeof margin === "number" ? { top: margin, right: margin, bottom: margin, left: margin } : margin;
  const { top = 0, right = 0, bottom = 0, left = 0 } = sides;
  const [across, down] = [Math.max(1, columns - left - right), Math.max(1, rows - top - bottom)];
  const width = within(Math.max(cells(options.width, columns) ?? USUAL_WIDTH, options.minWidth ?? 0), 1, across);
  const lines = render(width).slice(0, Math.min(cells(options.maxHeight, rows) ?? down, down));

  /** @param {number | string | undefined} wanted @param {number} start @param {number} slack @param {string[]} ends @param {number} [offset] */
  const along = (wanted, start, slack, [near, far], offset = 0) => {
    const anchored = anchor.includes(near) ? 0 : anchor.includes(far) ? slack : Math.floor(slack / 2);
    const at = typeof wanted === "number" ? wanted : start + (cells(wanted, slack) ?? anchored);
    return Math.round(within(at + offset, start, start + slack));
  };
  const row = along(options.row, top, down - lines.length, ["top", "bottom"], options.offsetY);
  const col = along(options.col, left, across - width, ["left", "right"], options.offsetX);
  return { row, col, width, height: lines.length, lines };
}
