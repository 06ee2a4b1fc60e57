package server

import (
	"context"

	"moot/internal/store"
	"moot/node/api"
	"moot/node/round/patch"
)

func (s server) routePatches() {
	read(s, api.ListPatches, func(tx *store.Tx, _ none) (api.Patches, error) {
		all, err := patch.List(tx)
		return api.Patches{Patches: all}, err
	})
	handle(s.mux, api.GetPatch, func(_ context.Context, r none) (api.ShownPatch, error) {
		kept, content, err := s.Patches.Open(r.arg("patch_id"))
		return api.ShownPatch{Kept: kept, Change: content.Change()}, err
	})
	handle(s.mux, api.GetPatchDiff, func(_ context.Context, r none) (api.Bytes, error) {
		_, content, err := s.Patches.Open(r.arg("patch_id"))
		return content.Diff, err
	})
	handle(s.mux, api.TestPatch, func(ctx context.Context, r request[patch.Retest]) (patch.Kept, error) {
		return s.Patches.Test(ctx, r.arg("patch_id"), r.in)
	})
	handle(s.mux, api.ApplyPatch, func(ctx context.Context, r none) (patch.Applied, error) {
		return s.Patches.Apply(ctx, r.arg("patch_id"), false)
	})
	handle(s.mux, api.UndoPatch, func(ctx context.Context, r none) (patch.Applied, error) {
		return s.Patches.Apply(ctx, r.arg("patch_id"), true)
	})
	write(s, api.DropPatch, func(tx *store.Tx, r none) (patch.Kept, error) { return patch.Drop(tx, r.arg("patch_id")) })
}
