// The repository that a round's panel may read, and what it has read.

import { foldedList } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { visible } from "../../lib/ui.js";

export const readersKeep = "Whatever a panelist reads, its owner and its model's server can keep.";

/** @param {Api.corpus.Snapshot} snapshot */
export const repositoryName = ({ dir, under }) => (under ? `${dir}/${under}` : dir);

/** @param {string} text */
const code = (text) => h("code", null, visible(text));

/** @param {Api.corpus.Read} read */
function did({ tool, path, pattern, found, refused }) {
  if (refused) return ["is refused ", code(pattern || path)];
  if (pattern) return ["searches for ", code(pattern), found?.length ? [", and sees lines of", found.map((file) => [" ", code(file)])] : null];
  if (tool === "RunTests") return "runs the tests";
  if (tool === "EditFile" || tool === "WriteFile") return ["changes its copy of ", code(path)];
  return [tool === "ListFiles" ? "lists " : "reads ", code(path || ".")];
}

export function repositoryView() {
  const about = h("p", { class: "faint" });
  const [leftOut, reads] = ["Left out", "Reads"].map(foldedList);
  const element = h("section", { class: "stack repository", hidden: true, "aria-label": "Repository" }, h("h2", null, "Repository"), about, leftOut.element, reads.element);
  return {
    element,
    /** @param {Api.round.View} round */
    show({ snapshot, reads: all }) {
      if (!snapshot) return;
      if (element.hidden) {
        about.append(h("span", null, code(repositoryName(snapshot)), snapshot.branch && [" on ", code(snapshot.branch)], snapshot.since && [", since ", code(snapshot.since)],
          ". Ignored files, links and what looks like a secret are not served."));
      }
      element.hidden = false;
      leftOut.show(snapshot.left_out ?? [], (out) => h("p", null, code(out.path), ` ${out.why}`));
      reads.show(all, (read) => h("p", null, `${read.agent} `, did(read)));
    },
  };
}
