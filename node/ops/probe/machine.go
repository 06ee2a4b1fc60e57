package probe

import (
	"context"

	"moot/attestation"
	"moot/link"
)

var machineRoute = link.Route[machineQuestion, machineAnswer]("probe/machine")

// A machineQuestion asks which machine a node runs on. The answer is a digest
// of the salt and the kernel's boot id, which containers and network namespaces
// share with their host. It tells only whether two nodes are on the same one.
type machineQuestion struct {
	Salt string `json:"salt" maxLength:"64"`
}

type machineAnswer struct {
	Machine attestation.Digest `json:"machine"`
}

func serveMachine(_ context.Context, _ attestation.NodeID, q machineQuestion) (machineAnswer, error) {
	boot, err := bootID()
	return machineAnswer{attestation.DigestOf("moot machine " + q.Salt + " " + boot)}, err
}
