// The live socket: it reconnects by itself, and each new connection starts with the whole page.

const ACCESS_REVOKED = 1008;
const SILENCE_MS = 15_000; // three missed heartbeats
const LONGEST_PAUSE_MS = 5_000;

/** Calls `received(message)` for each update, and `lost()` when they stop. */
export function watch(path, received, lost, pause = 250) {
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + path);
  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => retry({}), SILENCE_MS);
  };
  const retry = async ({ code }) => {
    clearTimeout(watchdog);
    removeEventListener("offline", retry);
    socket.onmessage = socket.onclose = null;
    socket.close();
    lost();
    if (code === ACCESS_REVOKED || (pause === LONGEST_PAUSE_MS && (await shutOut()))) {
      location.reload();
      return;
    }
    setTimeout(() => watch(path, received, lost, Math.min(2 * pause, LONGEST_PAUSE_MS)), pause);
  };
  socket.onmessage = ({ data }) => {
    pause = 250;
    expectMore();
    received(JSON.parse(data));
  };
  socket.onclose = retry;
  addEventListener("offline", retry);
  expectMore();
}

/** A refused socket does not say why. The page does, if the login or the stream has gone. */
async function shutOut() {
  const response = await fetch(location.href, { method: "HEAD", redirect: "manual" }).catch(() => null);
  return response?.type === "opaqueredirect" || response?.status === 404;
}
