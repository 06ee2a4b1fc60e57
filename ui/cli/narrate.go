package cli

import (
	"fmt"

	"moot/ui/asker"
)

// Many commands speak of rounds, offers and peers' reasons, in a round's words.
const maxReason = asker.MaxReason

var (
	shortID = asker.ShortID
	speaker = asker.Speaker
	price   = asker.Price
)

func (p *printer) narrate(events []asker.Event) {
	for _, e := range events {
		switch e.Kind {
		case asker.Step:
			p.write(p.paint(dim, fmt.Sprintf("%-9s", e.Label)) + oneLine("%s", e.Text) + "\n")
		case asker.Turn:
			p.blank()
			p.heading("%s", e.Label)
			p.quote(e.Text)
		case asker.Caveat:
			p.warn("%s", e.Text)
		case asker.Dropout:
			p.blank()
			p.warn("%s", e.Text)
		}
	}
}
