package lingtai

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/node/inquirium"
)

// A folder is a LingTai address, laid out as lingtai 0.19 has it.
type folder string

const (
	manifestFile  = ".agent.json"
	heartbeatFile = ".agent.heartbeat"
	inboxDir      = "mailbox/inbox" // holds ID/message.json for each mail
	letterFile    = "message.json"
)

// An agent rewrites its heartbeat every second, and removes it when it stops.
const staleHeartbeat = 10 * time.Second

type agentID string

// A manifest says who has an address. A letter carries its sender's.
type manifest struct {
	Agent agentID   `json:"agent_id"`
	Name  string    `json:"agent_name"`
	Admin *struct{} `json:"admin"` // an agent's powers over others; null marks a person
}

// A letter is one mail.
type letter struct {
	ID          string   `json:"_mailbox_id"`
	From        folder   `json:"from"` // the reply goes here, if it is an absolute path
	To          []string `json:"to"`
	Subject     string   `json:"subject"`
	Message     string   `json:"message"`
	Type        string   `json:"type"`
	Received    string   `json:"received_at"`
	Identity    manifest `json:"identity"`
	Attachments []string `json:"attachments,omitzero"`
}

func (f folder) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}

// readJSON reads a file that another program wrote. A pipe would never end.
func readJSON(path string, into any) error {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > inquirium.MaxOutput:
		return fmt.Errorf("%s is not a plain file of at most %d bytes", info.Name(), inquirium.MaxOutput)
	}
	raw, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}

// identify returns the id of the agent that lives here.
func (f folder) identify() (agentID, error) {
	var m manifest
	switch err := readJSON(f.path(manifestFile), &m); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s is no LingTai agent, or one that has never run: it has no %s", f, manifestFile)
	case err != nil:
		return "", fmt.Errorf("%s has no %s that moot can read: %w", f, manifestFile, err)
	case m.Admin == nil || m.Agent == "":
		return "", fmt.Errorf("%s is no LingTai agent, but the mailbox of a person or a program", f)
	}
	return m.Agent, nil
}

// running goes by the heartbeat's age, since the file is empty while it is rewritten.
func (f folder) running() bool {
	info, err := os.Stat(f.path(heartbeatFile))
	return err == nil && time.Since(info.ModTime()) < staleHeartbeat
}

// newReturnAddress makes a folder that takes mail. Its manifest has no admin, so
// LingTai asks for no heartbeat, and a busy machine cannot make a reply bounce.
func newReturnAddress(scratch string) (folder, error) {
	dir, err := os.MkdirTemp(scratch, "lingtai-")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, manifestFile), []byte(`{"agent_name":"moot"}`), 0o600); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return folder(dir), nil
}

// deliver puts a letter into the inbox, whole or not at all. withdraw takes it out again.
func (f folder) deliver(from folder, subject, body string) (withdraw func(), err error) {
	now := time.Now().UTC()
	l := letter{
		ID: now.Format("20060102T150405-") + attestation.Nonce()[:8], Received: now.Format(time.RFC3339), Type: "normal",
		From: from, To: []string{filepath.Base(string(f))}, Subject: subject, Message: body,
		// Not a person: the agent would take one's words for its owner's.
		Identity: manifest{Agent: "moot", Name: "moot", Admin: &struct{}{}},
	}
	raw, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	dir := f.path(inboxDir, l.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	withdraw = func() { _ = os.RemoveAll(dir) } // the call has failed either way
	final := filepath.Join(dir, letterFile)
	if err = os.WriteFile(final+".tmp", raw, 0o600); err == nil {
		err = os.Rename(final+".tmp", final)
	}
	if err != nil {
		withdraw()
	}
	return withdraw, err
}

// collect takes the letters out of a return address, oldest first.
func (f folder) collect() iter.Seq2[letter, error] {
	return func(yield func(letter, error) bool) {
		entries, _ := os.ReadDir(f.path(inboxDir)) // the first sender makes it
		for _, entry := range entries {
			var l letter
			err := readJSON(f.path(inboxDir, entry.Name(), letterFile), &l)
			if errors.Is(err, fs.ErrNotExist) {
				continue // it is being written
			}
			if err == nil {
				err = os.RemoveAll(f.path(inboxDir, entry.Name()))
			} else {
				err = inquirium.Fail(inquirium.Malformed, "the agent's mail: %v", err)
			}
			if !yield(l, err) {
				return
			}
		}
	}
}
