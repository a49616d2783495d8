// Keys and clicks. A double click, a double tap or a held key does one thing.

const BURST_MILLISECONDS = 400;

/** Stepping buttons are marked `data-repeats`, since they are meant to be pressed in a hurry. */
const mayRepeat = (event) => event.target.closest("[data-repeats]");

/** This is for the whole page, because the first click may put another control under the second. */
export function ignoreRepeats() {
  let lastClick = { time: -Infinity };
  let lastEnter = { time: -Infinity };
  let touching = false;

  function onClick(event) {
    const isFromPointer = event.detail > 0;
    if (!isFromPointer || !event.target.closest("a, button, tr")) return;
    // Some phones count no taps, and steady clicking counts on past 2. So for these, the time decides.
    const inBurst = event.timeStamp - lastClick.time < BURST_MILLISECONDS;
    const isRepeat = event.detail === 2 || (inBurst && (touching || event.detail > 2));
    if (isRepeat && !(mayRepeat(event) && lastClick.mayRepeat)) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      lastClick = { time: event.timeStamp, mayRepeat: mayRepeat(event) };
    }
  }

  /** The first press may have opened another view, and given the focus to its main control. */
  function onEnter(event) {
    const spillsOver = event.timeStamp - lastEnter.time < BURST_MILLISECONDS && lastEnter.hash !== location.hash;
    if ((event.repeat || spillsOver) && !mayRepeat(event)) event.preventDefault();
    else lastEnter = { time: event.timeStamp, hash: location.hash };
  }

  addEventListener("pointerdown", (event) => (touching = event.pointerType === "touch"), { capture: true });
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", (event) => (event.key === "Enter" ? onEnter(event) : (lastEnter.time = -Infinity)));
}

/**
 * Call `handle(key, event)` for plain key presses, until `signal` aborts. Dialogs keep their keys, and so do fields,
 * unless they are marked `data-shares-keys`.
 */
export function onKeys(signal, handle) {
  const listen = (event) => {
    const busy =
      event.target.closest(":is(input, select):not([data-shares-keys])") || document.querySelector("dialog[open]");
    if (!busy && !event.ctrlKey && !event.metaKey && !event.altKey) handle(event.key.toLowerCase(), event);
  };
  document.addEventListener("keydown", listen, { signal });
}
