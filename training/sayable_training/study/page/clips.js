// The question and the two replies: as text, or as clips that play one at a time and can't be skipped through.

const TITLES = ["Question", "Reply 1", "Reply 2"];
const KEYS = ["q", "w", "e"];
const GAP_MS = 600;

function cards(container, mode) {
  const template = document.getElementById("clip").content.firstElementChild;
  container.className = mode;
  container.replaceChildren(...TITLES.map(() => template.cloneNode(true)));
  return [...container.children].map((card, number) => {
    card.querySelector(".title").textContent = TITLES[number];
    return card;
  });
}

export function showTexts(container, texts) {
  cards(container, "read").forEach((card, number) => (card.querySelector(".text").textContent = texts[number]));
}

export class Player {
  #clips;
  #pending;
  #onChange;

  // `heard` holds a boolean for each clip. `onChange` is called when a clip starts, stops or ends.
  constructor(container, blobs, heard, onChange, onError) {
    this.heard = heard;
    this.#onChange = onChange;
    this.#clips = cards(container, "listen").map((card, number) => {
      const audio = new Audio(URL.createObjectURL(blobs[number]));
      const button = card.querySelector("button");
      button.dataset.key = KEYS[number];
      card.querySelector("kbd").textContent = KEYS[number].toUpperCase();
      button.onclick = () => this.#toggle(number);
      audio.onplay = audio.onpause = () => this.#changed();
      audio.ontimeupdate = audio.onloadedmetadata = () => this.#draw();
      audio.onended = () => this.#ended(number);
      audio.onerror = onError;
      return { audio, card, button };
    });
    this.#draw();
  }

  get playing() {
    return this.#clips.findIndex(({ audio }) => !audio.paused);
  }

  // Pause, or go on with whatever is next.
  toggle() {
    const midway = this.#clips.findIndex(({ audio }) => audio.currentTime > 0 && !audio.ended);
    this.#toggle([this.playing, this.heard.indexOf(false), midway, 0].find((number) => number >= 0));
  }

  close() {
    clearTimeout(this.#pending);
    for (const { audio } of this.#clips) {
      audio.onpause = audio.onerror = null;
      audio.pause();
      URL.revokeObjectURL(audio.src);
    }
  }

  #toggle(number) {
    clearTimeout(this.#pending);
    const wasPlaying = this.playing === number;
    for (const { audio } of this.#clips) audio.pause();
    // A browser may refuse to play without a click. The hint then asks for one.
    if (!wasPlaying) this.#clips[number].audio.play().catch(() => this.#changed());
  }

  #ended(number) {
    // A headset's keys can seek, so reaching the end isn't enough.
    const { played, duration } = this.#clips[number].audio;
    let seconds = 0;
    for (let range = 0; range < played.length; range++) seconds += played.end(range) - played.start(range);
    const isNew = !this.heard[number] && seconds >= 0.95 * duration;
    this.heard[number] ||= isNew;
    const next = this.heard.indexOf(false);
    if (isNew && next >= 0) this.#pending = setTimeout(() => this.#toggle(next), GAP_MS);
    this.#changed();
  }

  #changed() {
    this.#draw();
    this.#onChange();
  }

  #draw() {
    this.#clips.forEach(({ audio, card, button }, number) => {
      const isMidway = audio.currentTime > 0 && !audio.ended;
      const isDone = this.heard[number] && audio.paused && !isMidway;
      const left = Math.ceil((audio.duration || 0) - (isMidway ? audio.currentTime : 0));
      card.classList.toggle("playing", !audio.paused);
      card.classList.toggle("heard", isDone);
      card.querySelector("progress").value = isDone ? 1 : audio.currentTime / audio.duration || 0;
      card.querySelector(".state").textContent = isDone
        ? "✓ Heard"
        : `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
      button.setAttribute("aria-label", `${audio.paused ? "Play" : "Pause"} ${TITLES[number].toLowerCase()}`);
    });
  }
}
