package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/node/api/broker"
	"moot/node/tools/toolbox"
)

// Refusals of the client.
var (
	ErrLost = refusal.New(refusal.API, refusal.Unavailable, "connection-lost",
		"the connection to the node was lost", "check `moot status`; `moot up` resumes open rounds")
	ErrNotText = refusal.New(refusal.API, refusal.Invalid, "not-text",
		"the input is not valid UTF-8 text", "convert it to UTF-8, or pass it as an attachment")
)

// ErrRate refuses a request before anything is done, so a Client sends it again
// after the hint, for up to ratePatience.
var ErrRate = refusal.New(refusal.API, refusal.Limited, "too-fast",
	"the requests come too fast", "wait, then make fewer calls")

const ratePatience = 10 * time.Second

// A body past askFirstBytes waits for the node's go-ahead. The node hangs up on
// one that it refuses, and a client still writing would miss the reason.
const askFirstBytes = 256 << 10

// A Client talks to the node that runs in a home. It finds the node anew for
// each request, so it outlives restarts.
type Client struct {
	find func() (home.Run, error)
	http *http.Client
}

// NewClient returns a client for the node in h.
func NewClient(h home.Home) *Client { return newClient(h.Running) }

// NewAgentClient returns a client that has only an agent's token, and ends with it.
func NewAgentClient(pass toolbox.Pass) *Client {
	return newClient(func() (home.Run, error) { return home.Run{API: pass.API, Token: string(pass.Token)}, nil })
}

func newClient(find func() (home.Run, error)) *Client {
	// No proxy: the token must not leave this machine.
	return &Client{find, &http.Client{Transport: &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: time.Minute}}}
}

// Raw makes one authenticated request and returns a successful response, which
// the caller reads. Any other is a refusal.
func (c *Client) Raw(ctx context.Context, method, path string, body []byte) (*Response, error) {
	run, err := c.find()
	if err != nil {
		return nil, err
	}
	// Only the path and query are taken, so no path can redirect the token.
	target, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, refusal.New(refusal.API, refusal.Invalid, "bad-path",
			fmt.Sprintf("%q is not a path", path), "give a path such as /v1/status")
	}
	return wake.Obey(ctx, ErrRate, ratePatience, func() (*Response, error) {
		req, err := http.NewRequestWithContext(ctx, method, run.API, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		req.URL.Path, req.URL.RawPath, req.URL.RawQuery = target.Path, target.RawPath, target.RawQuery
		req.Header.Set("Authorization", "Bearer "+run.Token)
		if len(body) > askFirstBytes {
			req.Header.Set("Expect", "100-continue")
		}
		return c.do(req)
	})
}

func (c *Client) do(req *http.Request) (*Response, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, lost(req.Context())
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return &Response{ctx: req.Context(), body: resp.Body, stream: resp.Header.Get("Content-Type") == StreamType}, nil
	}
	defer resp.Body.Close()
	return nil, refusalIn(resp)
}

// A Response is the body of a request that the node has accepted. Read it once,
// whole or by lines.
type Response struct {
	ctx    context.Context
	body   io.ReadCloser
	stream bool
}

// All reads the body to its end.
func (r *Response) All() ([]byte, error) {
	defer r.body.Close()
	raw, err := io.ReadAll(r.body)
	if err != nil {
		return nil, lost(r.ctx)
	}
	return raw, nil
}

// Lines yields each line with its newline, and last the error of a body that
// breaks off or a stream that fails.
func (r *Response) Lines() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		defer r.body.Close()
		for lines := bufio.NewReader(r.body); ; {
			line, err := lines.ReadBytes('\n')
			var failure StreamFailure
			switch {
			case err != nil && !errors.Is(err, io.EOF):
				yield(nil, lost(r.ctx))
			case r.stream && bytes.HasPrefix(line, []byte(`{"error":{`)) && json.Unmarshal(line, &failure) == nil:
				failure.Error.Kind = failure.Status
				yield(nil, failure.Error)
			case len(line) > 0 && yield(line, nil):
				continue
			}
			return
		}
	}
}

func refusalIn(resp *http.Response) error {
	var refused refusal.Body
	if err := json.UnmarshalRead(resp.Body, &refused); err != nil || refused.Error == nil {
		return ErrLost.Because("the node answered %s", resp.Status)
	}
	refused.Error.Kind = refusal.Kind(resp.StatusCode)
	return refused.Error
}

func lost(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return ErrLost
}

func (c *Client) send(ctx context.Context, method, path string, in any) (*Response, error) {
	if raw, ok := in.(Bytes); ok {
		return c.Raw(ctx, method, path, raw)
	}
	body, err := json.Marshal(in)
	if err != nil {
		return nil, ErrNotText
	}
	if method != http.MethodGet && method != http.MethodDelete {
		return c.Raw(ctx, method, path, body)
	}
	var params map[string]string
	if err := json.Unmarshal(body, &params); err != nil {
		return nil, err
	}
	query := url.Values{}
	for name, value := range params {
		query.Set(name, value)
	}
	return c.Raw(ctx, method, path+"?"+query.Encode(), nil)
}

// Call performs one operation.
func Call[In, Out any](ctx context.Context, c *Client, e Endpoint[In, Out], in In) (Out, error) {
	var out Out
	body, err := c.send(ctx, e.Method, e.Path, in)
	if err != nil {
		return out, err
	}
	raw, err := body.All()
	if err != nil {
		return out, err
	}
	if whole, ok := any(&out).(*Bytes); ok {
		*whole = raw
		return out, nil
	}
	err = json.Unmarshal(raw, &out)
	return out, err
}

// Follow calls each with every value of a stream until it returns false or
// fails. A stream that ends first gives its failure, or else ErrLost.
func Follow[In, Out any](ctx context.Context, c *Client, s Stream[In, Out], in In, each func(Out) (more bool, err error)) error {
	body, err := c.send(ctx, s.Method, s.Path, in)
	if err != nil {
		return err
	}
	for line, err := range body.Lines() {
		var out Out
		if err == nil {
			err = json.Unmarshal(line, &out)
		}
		if err != nil {
			return err
		}
		if more, err := each(out); !more || err != nil {
			return err
		}
	}
	return lost(ctx)
}

// OnChange calls read now, and again whenever one of the broker's topics may have
// changed, until it returns false or fails.
func (c *Client) OnChange(ctx context.Context, topics string, read func() (more bool, err error)) error {
	// A watch without a cursor returns at once, with one from before the read.
	for query := (WatchQuery{Topics: topics}); ; {
		batch, err := Call(ctx, c, Watch, query)
		if query.Cursor = batch.Cursor; errors.Is(err, broker.ErrCursor) {
			continue
		} else if err != nil {
			return err
		}
		if more, err := read(); !more || err != nil {
			return err
		}
	}
}
