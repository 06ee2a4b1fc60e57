// Marks a place as read for as long as it is looked at.

import { get, live, post } from "./api.js";

/**
 * @param {AbortSignal} signal
 * @param {(notices: Api.approval.Notice[]) => string | undefined} placeAmong
 */
export function reading(signal, placeAmong) {
  const again = live(signal, ["inbox"], async () => {
    if (document.hidden || !document.hasFocus()) return;
    const { unread, notices, latest } = await get("/v1/inbox");
    const place = placeAmong(notices);
    if (unread && place && !signal.aborted) await post("/v1/inbox/read", { place, up_to: latest });
  });
  addEventListener("focus", again, { signal });
}
