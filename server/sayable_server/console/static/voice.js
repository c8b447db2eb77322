// Reads text aloud with the browser's own voice.

const NO_VOICE = "This browser has no voice to read with. On Linux, install speech-dispatcher and restart it.";
let playing = null;

globalThis.speechSynthesis?.getVoices(); // The first call only starts to load them.

export function silence() {
  const button = playing;
  playing = null;
  if (button) {
    button.textContent = "Listen";
    speechSynthesis.cancel();
  }
}

/** Starts reading, or stops if this button is the one that is reading. */
export function toggleReading(button, text, onFailure) {
  const wasPlaying = playing === button;
  silence();
  if (wasPlaying) return;
  if (!globalThis.speechSynthesis) return onFailure(NO_VOICE);
  playing = button;
  button.textContent = "Stop";
  // A voice that isn't local sends the text to the browser's maker.
  const local = speechSynthesis.getVoices().filter((voice) => voice.localService);
  const voice = local.find((voice) => voice.default) ?? local.find((voice) => voice.lang.startsWith("en")) ?? null;
  // Some voices stop in the middle of a long utterance.
  const sentences = [...new Intl.Segmenter("en", { granularity: "sentence" }).segment(text)];
  const utterances = sentences.map(({ segment }) => Object.assign(new SpeechSynthesisUtterance(segment), { voice }));
  for (const utterance of utterances) {
    utterance.onerror = ({ error }) => {
      if (["interrupted", "canceled"].includes(error)) return;
      silence();
      onFailure(NO_VOICE);
    };
    speechSynthesis.speak(utterance);
  }
  utterances.at(-1).onend = () => playing === button && silence();
}
