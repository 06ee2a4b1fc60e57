// Package carrier moves one request and its reply between two node keys, as
// HTTP/3 with mutual Ed25519 TLS over a mesh.Conn. It knows nothing of routes,
// credentials or outboxes beyond how they are spelled in HTTP.
//
// Each node dials its own connection to a peer and keeps it while it is used. A connection that
// breaks is replaced, and the request sent again, within the same Exchange.
package carrier

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
)

// The ways in which a request gets no reply.
var (
	ErrUnreachable = refusal.New(refusal.Link, refusal.Unavailable, "unreachable",
		"the peer is not connected to any relay of this node", "ask its owner to run `moot up`; `moot status` shows the relays")
	ErrTimeout = refusal.New(refusal.Link, refusal.Unavailable, "timeout",
		"the peer did not answer in time", "try again; `moot doctor` checks the way to it")
	ErrTransport = refusal.New(refusal.Link, refusal.Unavailable, "transport-failed",
		"the connection to the peer broke", "try again; `moot doctor` checks the way to it")
)

// A Stamp is what every request and reply says about its sender.
type Stamp struct {
	Protocol int
	Version  string
	Time     time.Time
}

// A Head is all of a request but its body.
type Head struct {
	Stamp
	Route            string
	Durable          bool // the body is a batch of facts, the first of them named Route
	Streams          bool // the reply is read as it comes
	CredentialDigest attestation.Digest
	Credential       []byte // left out once the peer holds it
	Size             int64  // of the body, which holds no more; -1 if the sender did not say
	Connection       int    // which of the sender's to the peer, below Connections; it is not sent
	Quiet            bool   // no heartbeats watch the path while the reply is awaited; nor is this sent
}

// Connections is how many a node may have to one peer at a time.
const Connections = 4

// A Reply is a peer's answer, refusals included.
type Reply struct {
	Stamp
	Status   int
	Admitted bool // the sender was let in, whatever the handler then said
	Body     []byte
	// Rest takes the place of Body in a stream that was not refused. Whoever is handed it closes it.
	Rest io.ReadCloser
}

// A Handler answers a request from the holder of a key. It gets the body by
// calling admit, which tells the carrier that the sender is no stranger.
type Handler func(ctx context.Context, from attestation.NodeID, head Head, admit func() (body io.Reader)) Reply

const (
	callPrefix   = "/call/"
	factPrefix   = "/fact/"
	streamPrefix = "/stream/"

	headerProtocol         = "Moot-Protocol"
	headerVersion          = "Moot-Version"
	headerTime             = "Moot-Time"
	headerCredential       = "Moot-Credential"
	headerCredentialDigest = "Moot-Credential-Digest"
	headerAdmitted         = "Moot-Admitted"

	maxHeaderBytes = 16 << 10 // a ticket's pass with 16 relays is the largest
)

func (s Stamp) write(h http.Header) {
	h.Set(headerProtocol, strconv.Itoa(s.Protocol))
	h.Set(headerVersion, url.PathEscape(s.Version))
	h.Set(headerTime, strconv.FormatInt(s.Time.UnixMilli(), 10))
}

// readStamp leaves zero what it cannot read; protocol 0 is then refused by name.
func readStamp(h http.Header) Stamp {
	protocol, _ := strconv.Atoi(h.Get(headerProtocol))
	version, _ := url.PathUnescape(h.Get(headerVersion))
	ms, _ := strconv.ParseInt(h.Get(headerTime), 10, 64)
	return Stamp{Protocol: protocol, Version: version, Time: time.UnixMilli(ms).UTC()}
}

func (h Head) url(to attestation.NodeID) string {
	u := url.URL{Scheme: "https", Host: attestation.Bare(to), Path: callPrefix + h.Route}
	if h.Durable {
		u.Path = factPrefix + h.Route
	} else if h.Streams {
		u.Path = streamPrefix + h.Route
	}
	return u.String()
}

func (h Head) write(header http.Header) {
	h.Stamp.write(header)
	if h.CredentialDigest != "" {
		header.Set(headerCredentialDigest, string(h.CredentialDigest))
	}
	if h.Credential != nil {
		header.Set(headerCredential, base64.RawURLEncoding.EncodeToString(h.Credential))
	}
}

func readHead(r *http.Request) Head {
	head := Head{Stamp: readStamp(r.Header), Size: r.ContentLength, CredentialDigest: attestation.Digest(r.Header.Get(headerCredentialDigest))}
	head.Durable, head.Streams = strings.HasPrefix(r.URL.Path, factPrefix), strings.HasPrefix(r.URL.Path, streamPrefix)
	_, head.Route, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	// A damaged credential no longer matches its digest.
	head.Credential, _ = base64.RawURLEncoding.DecodeString(r.Header.Get(headerCredential))
	return head
}
