// Requests to the server. A refusal becomes an Error with the server's own words.

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("the server does not answer; is lsmkv ui still running?");
  });
  if (response.status === 204) return null;
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const ask = (route, query) => request(`api/${route}?${new URLSearchParams(query)}`);

export const act = (action, form) =>
  request(`api/actions/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(form),
  });
