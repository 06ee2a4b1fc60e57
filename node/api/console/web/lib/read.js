// Marks a place as read for as long as it is looked at.

import { get, live, post } from "./api.js";

/**
 * @param {AbortSignal} signal
 * @param {(notice: Api.approval.Notice) => boolean} here
 * @returns {() => unknown} looks again, for when `here` would answer differently
 */
export function reading(signal, here) {
  const again = live(signal, ["inbox"], async () => {
    if (document.hidden || !document.hasFocus()) return;
    const { notices, latest } = await get("/v1/inbox");
    const place = notices.find(here)?.place;
    if (place && !signal.aborted) await post("/v1/inbox/read", { place, up_to: latest });
  });
  addEventListener("focus", again, { signal });
  return again;
}
