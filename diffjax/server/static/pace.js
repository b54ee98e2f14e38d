// Tells a press that answers the pair on show from one that was on its way before the pair came.

const MILLISECONDS_OF_A_DOUBLE_PRESS = 500; // a double click's, in Windows and macOS
const MILLISECONDS_TO_REACT = 250;

let earliest = 0;

function wait(milliseconds) {
  earliest = Math.max(earliest, performance.now() + milliseconds);
}

/** There is something new to look at: images, a suggestion, or another tab's captions. */
export function noteNews() {
  wait(MILLISECONDS_TO_REACT);
}

/** Whoever edits a caption is looking at its pair. */
export function noteEdit() {
  earliest = 0;
}

/** The command for deliberate presses only. A hasty one counts too, so a run of them labels one pair. */
export const deliberate = (command) => () => {
  if (performance.now() >= earliest) command();
  wait(MILLISECONDS_OF_A_DOUBLE_PRESS);
};
