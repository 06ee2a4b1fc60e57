package control

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
	"moot/link"
	"moot/node/sensorium/record"
)

func (in Input) check() error {
	kinds := 0
	for _, given := range []bool{len(in.Keys) > 0, in.Rows > 0, in.Signal != ""} {
		if given {
			kinds++
		}
	}
	switch {
	case kinds != 1 || (in.Rows > 0) != (in.Cols > 0):
		return ErrInvalid
	case len(in.Keys) > record.MaxInput:
		return ErrTooLarge
	}
	return nil
}

func (in Input) payload(session record.Ref) (record.Method, record.Named) {
	switch {
	case in.Rows > 0:
		return record.MethodResize, record.Resize{Session: session, Rows: in.Rows, Cols: in.Cols}
	case in.Signal != "":
		return record.MethodSignal, record.Signal{Session: session, Signal: in.Signal}
	}
	return record.MethodInput, record.NewInput(session, in.Keys)
}

func (s *Service) invoke(ctx context.Context, at *remote, in Input) (Receipt, error) {
	at.sequence++
	req, err := s.invocation(at, in)
	if err != nil {
		return Receipt{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxEffect+replyWait)
	defer cancel()
	return judge(link.Call(ctx, s.o.Link, at.owner, invokeRoute, req))
}

func (s *Service) invocation(at *remote, in Input) (record.InvokeRequest, error) {
	method, body := in.payload(at.generation)
	raw, err := json.Marshal(body)
	now, id := s.o.Now(), record.NewOperationID()
	return record.InvokeRequest{
		Invocation: record.Invocation{
			Operation: id, Interface: at.publication, Generation: at.generation, Context: at.context,
			Caller: record.Ref(s.o.Person), Grant: grantRef(at.publication, s.o.Person), Lease: at.lease.ID, Epoch: at.lease.Epoch,
			Method: method, Input: record.SchemaRef(body), Class: record.Classify(record.Community), Cause: record.NewCause(s.o.Person, now),
		},
		Key: record.Ref(id), Coordination: record.ExclusiveLease, Sequence: at.sequence, Payload: raw, Deadline: now.Add(maxEffect),
	}, err
}

// judge says what became of an input. Only the terminal's own service can say
// that nothing was typed: even "unreachable" may be the link's second attempt.
func judge(receipt Receipt, err error) (Receipt, error) {
	if err != nil {
		if r, ok := errors.AsType[*refusal.Refusal](err); ok && r.Layer == refusal.Sensorium {
			return receipt, r
		}
		return receipt, ErrUnknown.Because("%s: %s", ErrUnknown.Message, refusal.From(refusal.Link, err).Message)
	}
	switch receipt.Outcome {
	case record.Applied:
		return receipt, nil
	case record.Unknown:
		return receipt, ErrUnknown.Because("the program did not take all of the input; a part may have reached it, and none is sent again")
	}
	for _, r := range []*refusal.Refusal{ErrPreempted, ErrExpired, ErrStale, ErrRate} {
		if receipt.Reason == "interface/"+string(r.Code) {
			return receipt, r
		}
	}
	return receipt, ErrFailed
}
