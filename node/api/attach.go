package api

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/gorilla/websocket"

	"moot/internal/refusal"
	"moot/node/sensorium"
	"moot/node/sensorium/workbench"
)

// AttachTerminal is the owner's seat at a terminal, and the only way to set its size.
var AttachTerminal = Stream[None, ConsoleUpdate]{get, inTerminal + "/attach", "Work in the terminal, over a websocket"}

// A ConsoleInput is a message from the owner.
type ConsoleInput struct {
	Keys []byte `json:"keys,omitzero"`
	Rows int    `json:"rows,omitzero" minimum:"1" maximum:"200"`
	Cols int    `json:"cols,omitzero" minimum:"1" maximum:"500"`
	// Asking for each update keeps old pictures out of the socket's buffers, so
	// the effect of Ctrl-C shows at once however slow the window is.
	Next bool `json:"next,omitzero" doc:"Asks for one update, once there is something new."`
}

// A ConsoleUpdate is a message to the owner. The last has an exit status or a refusal.
type ConsoleUpdate struct {
	View     workbench.View     `json:"view,omitzero"`
	Terminal sensorium.Terminal `json:"terminal,omitzero"`
	Exit     *int               `json:"exit,omitzero"`
	Refused  *refusal.Refusal   `json:"refused,omitzero"`
}

// A Console is a client's end of AttachTerminal.
type Console struct {
	conn    *websocket.Conn
	sending sync.Mutex
}

// Attach takes the owner's seat at a terminal.
func (c *Client) Attach(ctx context.Context, name string) (*Console, error) {
	run, err := c.find()
	if err != nil {
		return nil, err
	}
	url := "ws" + strings.TrimPrefix(run.API, "http") + Endpoint[None, ConsoleUpdate](AttachTerminal).At(name).Path
	conn, resp, err := new(websocket.Dialer).DialContext(ctx, url, http.Header{"Authorization": {"Bearer " + run.Token}})
	if resp == nil {
		return nil, lost(ctx)
	}
	defer resp.Body.Close()
	if err != nil {
		return nil, refusalIn(resp)
	}
	return &Console{conn: conn}, nil
}

// Send may be called from any goroutine.
func (c *Console) Send(input ConsoleInput) error {
	raw, err := json.Marshal(input)
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.conn.WriteMessage(websocket.TextMessage, raw) != nil {
		return ErrLost
	}
	return nil
}

// Receive waits for an update.
func (c *Console) Receive() (update ConsoleUpdate, err error) {
	_, raw, err := c.conn.ReadMessage()
	if err != nil {
		return update, ErrLost
	}
	if err := json.Unmarshal(raw, &update); err != nil {
		return update, err
	}
	if update.Refused != nil {
		return update, update.Refused
	}
	return update, nil
}

// Close detaches. The program goes on.
func (c *Console) Close() { _ = c.conn.Close() }
