// Finds what repair changed, by lining up the model's text with the spoken text.

import { el } from "./dom.js";

const PIECES = [
  /\s+/u,
  /(?<=^[ *#>]{0,12})\d+\./u, // With its dot, which would otherwise pass for the full stop that repair put before it.
  /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]/u,
  /[\p{L}\p{N}\p{M}]+/u,
  /.[\p{M}\p{Emoji_Modifier}]*/u,
];
const TOKEN = new RegExp(PIECES.map(({ source }) => source).join("|"), "gmu");
const MAX_CELLS = 40_000_000;

/** Both texts as nodes, with what was dropped in <del> and what was added in <ins>. */
export function marked(raw, spoken) {
  const [before, after] = [raw, spoken].map((text) =>
    (text.match(TOKEN) ?? []).map((piece) => ({ piece, word: piece.trim().toLowerCase(), kept: false })),
  );
  const [first, second] = [before, after].map((tokens) => tokens.filter((token) => token.word));
  if (raw === spoken || first.length * second.length > MAX_CELLS) return { written: raw, heard: spoken };
  keepCommon(first, second);
  return { written: nodes(before, "del"), heard: nodes(after, "ins") };
}

/** Sets `kept` on the tokens of a longest common subsequence. */
function keepCommon(first, second) {
  const lengths = Array.from({ length: first.length + 1 }, () => new Uint16Array(second.length + 1));
  for (let i = first.length - 1; i >= 0; i--) {
    for (let j = second.length - 1; j >= 0; j--) {
      const same = first[i].word === second[j].word;
      lengths[i][j] = same ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
    }
  }
  for (let i = 0, j = 0; i < first.length && j < second.length; ) {
    if (first[i].word === second[j].word) first[i++].kept = second[j++].kept = true;
    else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
    else j++;
  }
}

function nodes(tokens, tag) {
  const runs = [];
  tokens.forEach(({ piece, word, kept }, i) => {
    const between = piece === " " && runs.at(-1)?.changed && tokens[i + 1]?.kept === false;
    const changed = word ? !kept : Boolean(between);
    if (runs.at(-1)?.changed === changed) runs.at(-1).text += piece;
    else runs.push({ changed, text: piece });
  });
  return runs.map(({ changed, text }) => (changed ? el(tag, text) : text));
}
