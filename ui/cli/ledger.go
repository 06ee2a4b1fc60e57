package cli

import (
	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/round"
)

func ledgerCommand(s *session) *cobra.Command {
	return operation(s, "ledger", "List the credits that you have paid and earned", api.GetLedger, nil, func(ledger round.Ledger) {
		var rows table
		for _, e := range ledger.Entries {
			state := string(e.State)
			if e.Reason != "" {
				state += ": " + text.Line(e.Reason, 80)
			}
			rows.add(minute(e.Created), shortID(e.Query), e.Payer, e.Payee, e.Price, state)
		}
		s.list(rows, "No contracts yet. A published round makes one for each panelist.", "DATE", "QUERY", "PAYER", "PAYEE", "CREDITS", "STATE")
		if len(rows) > 0 {
			s.out.blank()
			s.out.line("Paid %s, earned %d.", count(ledger.Paid, "credit"), ledger.Earned)
		}
	})
}
