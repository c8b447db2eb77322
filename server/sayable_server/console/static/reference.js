// Shows the server's OpenAPI description.

import { $, el, fill, prose } from "./dom.js";
import { explain, get } from "./server.js";

const LIMITS = {
  minimum: "at least #",
  maximum: "at most #",
  exclusiveMinimum: "above #",
  exclusiveMaximum: "below #",
  minItems: "# or more items",
  maxItems: "up to # items",
  maxProperties: "up to # entries",
  maxLength: "up to # characters",
  default: "# by default",
};
const TONES = { get: "good", post: "warn", delete: "bad" };
let api;

const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);

function typeOf(reference) {
  const schema = resolved(reference);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  const values = schema.enum ?? (schema.const && [schema.const]);
  const type = values?.map((value) => JSON.stringify(value)).join(" or ") ?? schema.type ?? "any";
  // A bound that only keeps a number within a machine word tells the reader nothing.
  const notes = Object.entries(LIMITS)
    .filter(([name]) => (schema[name] ?? null) !== null && !(Math.abs(schema[name]) >= 2 ** 31))
    .map(([name, wording]) => wording.replace("#", schema[name]));
  return `${schema.items ? `array of ${typeOf(schema.items)}` : type}${notes.length ? ` (${notes.join(", ")})` : ""}`;
}

function fieldsOf(reference) {
  const schema = resolved(reference);
  if (schema.anyOf) return schema.anyOf.flatMap(fieldsOf);
  if (schema.items) return fieldsOf(schema.items);
  return Object.entries(schema.properties ?? {}).map(([name, inner]) =>
    field({ name, schema: inner, required: schema.required?.includes(name), description: inner.description }),
  );
}

function field({ name, in: place, schema, required, description }) {
  const inner = fieldsOf(schema);
  return el(
    "div.field",
    el("b", name),
    el("span.muted", [place, typeOf(schema)].filter(Boolean).join(", ")),
    required && el("span.warn", "required"),
    el("p", prose(description)),
    inner.length > 0 && el("details", el("summary", "Fields"), inner),
  );
}

function bodies(title, content = {}) {
  return Object.entries(content).map(([media, { schema, example }]) => [
    el("h3", title, " ", el("code", media)),
    el("p", prose(resolved(schema).description)),
    example && el("pre", JSON.stringify(example)),
    fieldsOf(schema),
  ]);
}

function operation({ method, path, summary, description, security, parameters = [], requestBody, responses }) {
  const key = api.components.securitySchemes[Object.keys(security[0] ?? {})[0]];
  const { 200: answer, default: error, ...refusals } = responses;
  const headers = Object.entries(answer.headers).map(([name, header]) => field({ name, ...header }));
  return el(
    "details.card",
    el("summary", el(`span.badge.${TONES[method]}`, method.toUpperCase()), el("b", path), el("span", summary)),
    description && el("p", prose(description)),
    el("p.muted", key ? prose(`Send \`Authorization: Bearer KEY\` with ${key.description}`) : "It needs no key."),
    parameters.length > 0 && [el("h3", "Parameters"), parameters.map(field)],
    bodies("Request", requestBody?.content),
    bodies("Response", answer.content),
    el("h3", "Response headers"),
    headers,
    bodies(`Errors ${Object.keys(refusals).join(", ")}`, error.content),
  );
}

export async function showReference() {
  if (api) return;
  try {
    api = await get("openapi.json");
  } catch (error) {
    return fill($("#reference"), el("p.notice", explain(error)));
  }
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
  );
  const group = ({ name }) => [el("h2", name), operations.filter(({ tags }) => tags.includes(name)).map(operation)];
  fill($("#reference"), el("p.muted", prose(api.info.description)), api.tags.map(group));
}
