//go:build hosts && linux

package hosts

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/node/api"
	"moot/node/gateway"
)

// talker is a model server that writes so many tokens, one every 20 ms and the first at once.
func talker(tokens int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		pace := time.NewTicker(20 * time.Millisecond)
		defer pace.Stop()
		for range tokens {
			fmt.Fprint(w, `data: {"model":"m","choices":[{"delta":{"content":"word "}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			<-pace.C
		}
		fmt.Fprintf(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", tokens)
	}
}

// A chatter is a client on a host.
type chatter struct {
	*http.Client
	url, key string
}

func (h *host) chatter(url, key string) chatter {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DialContext: func(_ context.Context, network, address string) (net.Conn, error) { return h.dial(network, address) }}
	h.t.Cleanup(transport.CloseIdleConnections)
	return chatter{&http.Client{Transport: transport}, url, key}
}

// chat sends 4 kB, and returns the times to the first token and to the end.
func (c chatter) chat(b *testing.B, tokens int) (first, whole time.Duration) {
	body := `{"model":"bo/gpu","stream":true,"max_tokens":200,"messages":[{"role":"user","content":"` + strings.Repeat("word ", 800) + `"}]}`
	req, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, c.url+"/chat/completions", strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+c.key)
	began := time.Now()
	res, err := c.Do(req)
	if err != nil {
		b.Error(err)
		return 0, 0
	}
	defer res.Body.Close()
	reply := bufio.NewReader(res.Body)
	line, _ := reply.ReadString('\n')
	first = time.Since(began)
	if rest, _ := io.ReadAll(reply); strings.Count(line+string(rest), "word") != tokens || !strings.HasSuffix(string(rest), "[DONE]\n\n") {
		b.Errorf("the reply is %s%s", line, rest)
	}
	return first, time.Since(began)
}

func (c chatter) report(b *testing.B, name string, tokens int) {
	const streams = 50
	ms := func(d time.Duration, unit string) { b.ReportMetric(d.Seconds()*1000, "ms-"+name+"-"+unit) }
	var alone []time.Duration
	for range 16 {
		first, _ := c.chat(b, tokens)
		alone = append(alone, first)
	}
	firsts, wholes := make([]time.Duration, streams), make([]time.Duration, streams)
	var all sync.WaitGroup
	for i := range streams {
		all.Go(func() { firsts[i], wholes[i] = c.chat(b, tokens) })
	}
	all.Wait()
	ms(median(alone[1:]), "first")
	ms(median(firsts), "50-first")
	ms(slices.Max(wholes), "50-all")
}

func BenchmarkFarGateway(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, ocean} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			const tokens, address = 50, "127.0.0.1:8000"
			c := newCrowd(b, line{roundTrip, 50, 0}, "bo")
			bo := c.panel[0]
			bo.serve(address, nil, talker(tokens))
			bo.moot("agent", "add", "gpu", "--runtime", "openai", "--url", "http://"+address, "--model", "m", "--concurrent", "50", "--timeout", "1m")
			bo.moot("offer", "publish", "--agent", "gpu", "--raw")
			c.asker.awaitOffers(c.panel)
			g := query[gateway.Status](c.asker, "gateway")
			var pings []time.Duration
			for range 9 {
				pings = append(pings, time.Duration(query[api.Pong](c.asker, "ping", "bo").RTTMS*float64(time.Millisecond)))
			}
			b.ReportMetric(median(pings).Seconds()*1000, "ms-ping")
			bo.chatter("http://"+address+"/v1", "").report(b, "direct", tokens)
			c.asker.chatter(g.URL, g.Key).report(b, "gateway", tokens)
		})
	}
}
