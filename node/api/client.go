package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/wake"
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

// Raw makes one authenticated request and returns the body of a successful
// response, which the caller closes. Any other response is a refusal.
func (c *Client) Raw(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	run, err := c.find()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, run.API+"/", body)
	if err != nil {
		return nil, err
	}
	// Only the path and query are taken, so no path can redirect the token.
	target, err := url.ParseRequestURI(path)
	if err != nil {
		return nil, refusal.New(refusal.API, refusal.Invalid, "bad-path",
			fmt.Sprintf("%q is not a path", path), "give a path such as /v1/status")
	}
	req.URL.Path, req.URL.RawPath, req.URL.RawQuery = target.Path, target.RawPath, target.RawQuery
	req.Header.Set("Authorization", "Bearer "+run.Token)
	if req.ContentLength > askFirstBytes {
		req.Header.Set("Expect", "100-continue")
	}
	if body != nil && req.GetBody == nil {
		return c.do(req) // it can be read only once
	}
	return wake.Obey(ctx, ErrRate, ratePatience, func() (_ io.ReadCloser, err error) {
		again := req.Clone(ctx)
		if body != nil {
			if again.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		return c.do(again)
	})
}

func (c *Client) do(req *http.Request) (io.ReadCloser, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, lost(req.Context())
	}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	return nil, refusalIn(resp)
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

func (c *Client) send(ctx context.Context, method, path string, in any) (io.ReadCloser, error) {
	if raw, ok := in.(Bytes); ok {
		return c.Raw(ctx, method, path, bytes.NewReader(raw))
	}
	body, err := json.Marshal(in)
	if err != nil {
		return nil, ErrNotText
	}
	if method != http.MethodGet && method != http.MethodDelete {
		return c.Raw(ctx, method, path, bytes.NewReader(body))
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
	defer body.Close()
	raw, err := io.ReadAll(body)
	if err != nil {
		return out, lost(ctx)
	}
	if whole, ok := any(&out).(*Bytes); ok {
		*whole = raw
		return out, nil
	}
	err = json.Unmarshal(raw, &out)
	return out, err
}

// Follow calls each with every value of a stream until it returns false or
// fails. A stream that ends first gives ErrLost.
func Follow[In, Out any](ctx context.Context, c *Client, s Stream[In, Out], in In, each func(Out) (more bool, err error)) error {
	body, err := c.send(ctx, s.Method, s.Path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	for dec := jsontext.NewDecoder(body); ; {
		var out Out
		if err := json.UnmarshalDecode(dec, &out); err != nil {
			if bad, ok := errors.AsType[*json.SemanticError](err); ok {
				return bad
			}
			return lost(ctx)
		}
		if more, err := each(out); !more || err != nil {
			return err
		}
	}
}
