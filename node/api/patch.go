package api

import (
	"moot/node/round/patch"
	"moot/node/round/repo"
)

const inPatch = "/v1/patches/{patch_id}"

// Patches come from a round that is asked for with repo and fix. An id may be cut to a unique prefix.
var (
	ListPatches  = Endpoint[None, Patches]{get, "/v1/patches", "List the patches that agents have made"}
	GetPatch     = Endpoint[None, ShownPatch]{get, inPatch, "Show a patch, with its change as lines"}
	GetPatchDiff = Endpoint[None, Bytes]{get, inPatch + "/diff", "Get a patch as git apply takes it"}
	TestPatch    = Endpoint[patch.Retest, patch.Kept]{post, inPatch + "/test", "Run the tests on a copy of the working tree with the patch in it"}
	ApplyPatch   = Endpoint[None, patch.Applied]{post, inPatch + "/apply", "Put a patch into the working tree, wholly or not at all"}
	UndoPatch    = Endpoint[None, patch.Applied]{post, inPatch + "/undo", "Take an applied patch back"}
	DropPatch    = Endpoint[None, patch.Kept]{del, inPatch, "Forget a patch"}
)

// Patches is this node's patches, oldest first.
type Patches struct {
	Patches []patch.Kept `json:"patches"`
}

// A ShownPatch is a patch with what it changes.
type ShownPatch struct {
	patch.Kept
	Change repo.Change `json:"change"`
}
