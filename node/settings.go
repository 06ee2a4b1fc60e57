package node

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/ops/recovery"
	"moot/seeddir"
)

// Refusals at start-up.
var (
	ErrRename = refusal.New(refusal.Node, refusal.Conflict, "name-fixed",
		"the node already has another name", "leave --name out; a node takes a new name only when it joins, with `moot join TICKET --name NAME`")
	ErrAPIAddress = refusal.New(refusal.Node, refusal.Conflict, "api-address",
		"the local API cannot listen", "change api.listen in the home's config.toml")
)

// Flags override the config, and are written to it once the node is up.
type Flags struct {
	Name      string
	Listen    *string // "" listens nowhere
	PublicURL *string
}

// settle returns the config with the flags applied.
func settle(h home.Home, flags Flags) (config.Config, error) {
	settings, err := config.Load(h.Config())
	if flags.Name != "" {
		settings.Name = flags.Name
	}
	if flags.Listen != nil {
		if settings.Listen = *flags.Listen; settings.Listen == "" {
			settings.PublicURL = ""
		}
	}
	if flags.PublicURL != nil {
		settings.PublicURL = *flags.PublicURL
	}
	return settings, err
}

// remember writes what the node runs with to its config, so that the next
// start needs no flags and keeps the port that this one picked.
func (n *node) remember() error {
	name := n.federation.Name()
	if n.settings.Name != "" && !strings.EqualFold(n.settings.Name, name) {
		return ErrRename.Because("the node in this home is named %s, not %.64s", name, n.settings.Name)
	}
	listen := n.listening()
	saved, err := config.Load(n.Home.Config())
	if err != nil || saved.Name == name && saved.Listen == listen && saved.PublicURL == n.settings.PublicURL {
		return err
	}
	return config.Remember(n.Home.Config(), map[string]string{"name": name, "listen": listen, "public_url": n.settings.PublicURL})
}

// listening returns the listen setting with the port that the node has.
func (n *node) listening() string {
	host, _, err := net.SplitHostPort(n.settings.Listen)
	if err != nil {
		return n.settings.Listen
	}
	_, port, _ := net.SplitHostPort(n.federation.Address())
	return net.JoinHostPort(host, port)
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// defaultName is the home's own name if it has one, which tells several homes
// on one machine apart, and otherwise the user's.
func defaultName(h home.Home) string {
	candidates := []string{filepath.Base(string(h))}
	if current, err := user.Current(); err == nil {
		candidates = append(candidates, current.Username)
	}
	for _, candidate := range candidates {
		name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(candidate), "-"), "-")
		if name != "moot" && seeddir.CheckName(name) == nil {
			return name
		}
	}
	return "node"
}

var apiPorts = store.NewTable[string, uint16]("node-api-port")

// listenAPI binds the local API. With port 0 it takes the port of the last run
// if that is still free, so that the API's URL outlives restarts.
func listenAPI(db *store.DB, address netip.AddrPort) (*net.TCPListener, error) {
	last, _, err := apiPorts.Read(db, "last")
	if err != nil {
		return nil, err
	}
	if address.Port() == 0 && last != 0 {
		if listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address.Addr(), last))); err == nil {
			return listener, nil
		}
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, ErrAPIAddress.Because("the local API cannot listen: %v", err)
	}
	port := netip.MustParseAddrPort(listener.Addr().String()).Port()
	if err := db.Update(func(tx *store.Tx) error {
		tx.Urgent()
		return apiPorts.Put(tx, "last", port)
	}); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// A lentListener is the API's, for one run of the parts. If another is to follow it
// stays open, so that clients wait instead of failing.
type lentListener struct {
	*net.TCPListener
	parts context.Context
}

func (l lentListener) Close() error {
	if errors.Is(context.Cause(l.parts), recovery.ErrRestart) {
		return l.SetDeadline(time.Now())
	}
	return l.TCPListener.Close()
}
