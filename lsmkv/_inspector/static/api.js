// Requests to the server. A refusal becomes an Error with the server's own words.

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is lsmkv ui still running?");
  });
  if (response.status === 204) return null;
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new Error(body?.error ?? `The server answered ${response.status} ${response.statusText}.`);
}

/** In the body, since a long key would not fit in a URL. Aborting `signal` stops the read. */
export const ask = (route, query, signal) =>
  request(`api/${route}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(query),
    signal,
  });

export const act = (action, form) => ask(`actions/${action}`, form);

/** Null if the state is still the one that was `seen`. */
export const askState = (table, seen) => request(`api/state?${new URLSearchParams({ table, seen })}`);
