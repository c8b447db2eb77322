const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));

export const whole = orDash((value) => Math.round(value).toLocaleString("en"));
// One list in ten thousand replies is not none.
export const percent = orDash((share) => (share > 0 && share < 0.001 ? "<0.1%" : `${+(share * 100).toFixed(1)}%`));
export const duration = orDash((seconds) => (seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${+seconds.toFixed(2)} s`));
export const count = (number, one, many = `${one}s`) => `${whole(number)} ${number === 1 ? one : many}`;
export const words = (name) => name.replaceAll("_", " ");
export const label = (name) => name[0].toUpperCase() + words(name.slice(1));
export const versionName = ({ model, version }) => (version === "base" ? model : `${model}@${version}`);

export function clock(unix, { seconds = false } = {}) {
  return new Date(unix * 1000).toLocaleTimeString([], { timeStyle: seconds ? "medium" : "short", hourCycle: "h23" });
}

/** A time of day, with its date unless that is today. */
export function moment(unix) {
  const date = new Date(unix * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return today ? clock(unix) : `${date.toLocaleDateString([], { month: "short", day: "numeric" })}, ${clock(unix)}`;
}
