// The server's JSON API.

const TRIES = 20; // at a busy server, a second apart

/** A path with those of `parameters` that have a value. */
export function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const thumbnail = (id) => `/api/photos/${id}/thumbnail`;
export const preview = (id) => `/api/photos/${id}/preview`;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function ask(path, parameters, options = {}) {
  for (let tries = 1; ; tries++) {
    const response = await fetch(address(`/api${path}`, parameters), options).catch((error) => {
      if (options.signal?.aborted) throw error;
      throw new Error("the server does not answer; is “photolode serve” still running?");
    });
    if (response.ok) return response.json();
    if (response.status !== 503 || tries === TRIES) {
      const refusal = await response.json().catch(() => ({}));
      const cause = refusal.detail ?? `the server failed with status ${response.status}`;
      throw Object.assign(new Error(cause), { status: response.status });
    }
    await pause(1000);
  }
}

export const send = (method, path, body = {}) =>
  ask(path, {}, { method, body: JSON.stringify(body), headers: { "content-type": "application/json" } });
