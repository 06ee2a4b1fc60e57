package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
)

func traceCommand(s *session) *cobra.Command {
	var query api.Paging
	cmd := operation(s, "trace NAME", "Show what an agent did, without any content", api.TraceAgent, &query, func(trace api.Trace) {
		var rows table
		for _, e := range trace.Events {
			rows.add(e.At.Local().Format(time.DateTime), e.Kind, cmp.Or(string(e.Purpose), string(e.Capability), "-"), eventDetail(e))
		}
		s.list(rows, "The agent has done nothing yet.", "TIME", "EVENT", "FOR", "DETAIL")
	})
	cmd.Flags().Var(positive(&query.Last), "last", "show only the last `N` events")
	return cmd
}

func eventDetail(e agent.Event) string {
	if e.Ruling != nil {
		return rulingDetail(*e.Ruling)
	}
	var parts []string
	if e.Seen != nil {
		parts = append(parts, e.Seen.Source, string(e.Seen.Impact))
	}
	if e.Code != "" {
		parts = append(parts, string(e.Code))
	}
	if e.Spent.TimeMS > 0 {
		parts = append(parts, millis(e.Spent.TimeMS).String())
	}
	if e.Spent.Tokens > 0 {
		parts = append(parts, count(e.Spent.Tokens, "token"))
	}
	if e.Spent.Cost > 0 {
		parts = append(parts, formatDollars(e.Spent.Cost))
	}
	if e.WithoutTools {
		parts = append(parts, "without tools")
	}
	if e.Estimated {
		parts = append(parts, "estimated")
	}
	return joined(parts)
}

func rulingDetail(r agent.Ruling) string {
	detail := "denied by " + r.By
	if r.Allowed {
		detail = "allowed by " + r.By
	}
	if r.Cause != "" {
		detail += " (" + r.Cause + ")"
	}
	if r.Fallback != "" {
		detail += ", classifier: " + r.Fallback
	}
	return detail
}
