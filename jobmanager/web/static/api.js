// The JSON API. Addresses are relative, so that a proxy may serve the page under any path.

const TOKEN = "tailrace token";
const PATIENCE_MS = 15_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => TOKEN in sessionStorage;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token.trim().replace(/[^ -~]/g, "?"));

export const get = (path) => call(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
export const post = (path, value = {}) => call(path, { method: "POST", body: JSON.stringify(value) });

async function call(path, options) {
  if (!hasToken()) throw new Refusal(401, "The dashboard needs its token.");
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`, "Content-Type": "application/json" };
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { ...options, headers });
    answer = await response.json();
  } catch {
    throw new Refusal(503, "The job manager does not answer. It may have ended with its program.");
  }
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}
