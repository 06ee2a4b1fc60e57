// Package config reads and updates a home's config.toml.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"moot/configs"
	"moot/internal/refusal"
	"moot/internal/text"
)

// ErrInvalid refuses a config file.
var ErrInvalid = refusal.New(refusal.Config, refusal.Invalid, "bad-config",
	"the config is not valid", "correct the file, then run `moot up` again")

// Config is a node's settings. configs/node.toml explains each.
type Config struct {
	Name      string     `toml:"name"`
	Listen    string     `toml:"listen"`
	PublicURL string     `toml:"public_url"`
	LogLevel  slog.Level `toml:"log_level"`
	API       API        `toml:"api"`
	Ask       Ask        `toml:"ask"`
	Provider  Provider   `toml:"provider"`
	Mail      Mail       `toml:"mail"`
	Notify    Notify     `toml:"notify"`
}

// Notify says how the owner is told of what needs them.
type Notify struct {
	Command string `toml:"command"`
}

// API is the settings of the local API.
type API struct {
	Listen netip.AddrPort `toml:"listen"`
}

// Ask is the defaults of a round that this node starts.
type Ask struct {
	Panel     int      `toml:"panel"`
	MaxPrice  int64    `toml:"max_price"`
	BidWindow Duration `toml:"bid_window"`
	Timeout   Duration `toml:"timeout"`
	Chair     string   `toml:"chair"`
	Method    string   `toml:"method"`
	// Transcripts keeps the turns' text of every round.
	Transcripts bool `toml:"transcripts"`
}

// Provider is the policy for rounds that other members start.
type Provider struct {
	Roles         []string `toml:"roles"`
	OverlayKinds  []string `toml:"overlay_kinds"`
	QueriesPerDay int      `toml:"queries_per_day"`
	OpenRounds    int      `toml:"open_rounds"`
}

// Mail is what each peer may make this node hold for standing rooms.
type Mail struct {
	PeerRooms     int `toml:"peer_rooms"`
	PeerOpenItems int `toml:"peer_open_items"`
	PeerMiB       int `toml:"peer_mib"`
}

// Duration is a length of time written as "3s" or "10m".
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(b []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(b))
	return err
}

// Default returns the settings of an empty file.
func Default() Config {
	return Config{
		Listen: "127.0.0.1:0",
		API:    API{netip.MustParseAddrPort("127.0.0.1:0")},
		Ask:    Ask{Method: "panel", Panel: 3, BidWindow: Duration{3 * time.Second}, Timeout: Duration{10 * time.Minute}},
		Provider: Provider{
			Roles:         []string{"implementer", "reviewer", "adversarial-critic", "summarizer"},
			OverlayKinds:  []string{"task-guidance", "review-criteria", "adversarial-check", "summary-criteria"},
			QueriesPerDay: 1000,
			OpenRounds:    256,
		},
		Mail: Mail{PeerRooms: 64, PeerOpenItems: 256, PeerMiB: 2048},
	}
}

// Load reads the file at path. A missing file gives the defaults.
func Load(path string) (Config, error) {
	source, err := read(path)
	if err != nil {
		return Config{}, err
	}
	return parse(path, source)
}

func read(path string) ([]byte, error) {
	saved, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return configs.Node, nil
	}
	if err != nil {
		return nil, ErrInvalid.Because("%v", err)
	}
	return text.Decode(saved)
}

func parse(path string, source []byte) (Config, error) {
	if err := firstMistake(source); err != nil {
		return Config{}, err.Because("%s %s", path, err.Message)
	}
	return decode(source)
}

func decode(source []byte) (Config, error) {
	c := Default()
	if err := toml.NewDecoder(bytes.NewReader(source)).DisallowUnknownFields().Decode(&c); err != nil {
		return c, err
	}
	if err := c.check(); err != nil {
		return c, ErrInvalid.Because("%v", err)
	}
	return c, nil
}

// check judges each setting by itself, since firstMistake also gives it the
// first lines of a file.
func (c Config) check() error {
	switch {
	case !c.API.Listen.Addr().IsLoopback():
		return errors.New("api.listen must be a loopback address")
	case c.Ask.Panel < 1, c.Ask.BidWindow.Duration <= 0, c.Ask.Timeout.Duration <= 0:
		return errors.New("ask.panel, ask.bid_window and ask.timeout must be above 0")
	case c.Ask.Method != "panel" && c.Ask.Method != "debate":
		return errors.New(`ask.method must be "panel" or "debate"`)
	case c.Ask.MaxPrice < 0, c.Provider.QueriesPerDay < 0, c.Provider.OpenRounds < 0:
		return errors.New("ask.max_price and the provider quotas cannot be negative")
	case min(c.Mail.PeerRooms, c.Mail.PeerOpenItems, c.Mail.PeerMiB) < 0:
		return errors.New("the mail quotas cannot be negative")
	}
	all := Default().Provider
	return errors.Join(
		among("provider.roles", c.Provider.Roles, all.Roles),
		among("provider.overlay_kinds", c.Provider.OverlayKinds, all.OverlayKinds))
}

func among(key string, values, known []string) error {
	for _, value := range values {
		if !slices.Contains(known, value) {
			return fmt.Errorf("%s: %q is not one of %s", key, value, strings.Join(known, ", "))
		}
	}
	return nil
}
