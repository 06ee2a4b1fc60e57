package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestOnlyTheOldDefaultCapIsDropped(t *testing.T) {
	rows := map[string][2]string{
		"usual":  {`{"profile":{"budget":{"reply_tokens":8192,"concurrent":4},"name":"usual"},"state":"running"}`, `{"profile":{"budget":{"concurrent":4},"name":"usual"},"state":"running"}`},
		"heir":   {`{"profile":{"parent":"usual","budget":{"reply_tokens":8192,"concurrent":1}}}`, `{"profile":{"parent":"usual","budget":{"concurrent":1}}}`},
		"chosen": {`{"profile":{"budget":{"reply_tokens":9000}}}`},
		"narrow": {`{"profile":{"parent":"chosen","budget":{"reply_tokens":8192}}}`},
		"bare":   {`{"profile":{"name":"bare"},"borrows":{"agent":"usual"}}`},
	}
	agents, dir := NewTable[string, jsontext.Value]("agent"), filepath.Join(t.TempDir(), "store")
	must(t, create(dir, 1))
	old, err := openAsIs(dir)
	must(t, err)
	for name, row := range rows {
		must(t, old.Update(func(tx *Tx) error { return agents.Put(tx, name, jsontext.Value(row[0])) }))
	}
	must(t, old.Close())
	db, err := Open(dir)
	must(t, err)
	must(t, errors.Join(db.View(func(tx *Tx) error {
		for name, row := range rows {
			want := row[1]
			if want == "" {
				want = row[0]
			}
			if got, _, err := agents.Get(tx, name); err != nil || string(got) != want {
				t.Errorf("%s is %s (%v), want %s", name, got, err, want)
			}
		}
		return nil
	}), db.Close()))
}

// The team is larger than a transaction, in rows and in bytes.
func TestALargeTeamLosesOnlyItsCopies(t *testing.T) {
	const messages, unposted = 2*dumpRows + 1, 16
	long := strings.Repeat("x", 256<<10)
	before, after := map[string]string{}, map[string]string{}
	for n := 1; n <= messages+unposted; n++ {
		sum := sha256.Sum256(fmt.Append(nil, "ana\x00", n))
		id, line := fmt.Sprintf("m-%x", sum[:16]), fmt.Sprintf("team-line/room ash %x", n)
		if n > messages {
			before[line] = fmt.Sprintf(`{"kind":"reply","text":"","at":"then","message":%q}`, id)
			before["team-body/room "+id] = fmt.Sprintf(`{"text":%q,"attachments":[{"name":"a.txt"}]}`, long)
			after[line] = fmt.Sprintf(`{"text":%q,"at":"then","kind":"reply"}`, long+"\n(attached a.txt)")
			continue
		}
		entry, delivery := "mail-ledger-entry/"+entryKey("room", Cursor(n)), []string{"queued", "sent", "uncertain", "unsent"}[n%4]
		before[entry] = fmt.Sprintf(`{"message":{"from":"ana","nonce":"%d","text":"words"}}`, n)
		before[line] = fmt.Sprintf(`{"kind":"input","text":"","delivery":%q,"at":"then","message":%q,"item":"i","private":true}`, delivery, id)
		before["mail-posted/"+id], before["team-body/room "+id], before["team-handed/room ash "+id] = `"room"`, `{"text":"words"}`, fmt.Sprint(n)
		after[entry], after["mail-posted/"+id] = before[entry], fmt.Sprintf(`{"room":"room","seq":%d}`, n)
		after[line] = fmt.Sprintf(`{"message":%q,%s"kind":"input","private":true}`, id, []string{"", `"handed":true,`, `"handed":true,`, ""}[n%4])
	}
	dir := filepath.Join(t.TempDir(), "store")
	must(t, Load(dir, 1, func(put func([]Row) error) (err error) {
		var batch []Row
		for key, value := range before {
			if batch = append(batch, Row{Key: []byte(key), Value: []byte(value)}); len(value) > len(long) {
				batch, err = nil, errors.Join(err, put(batch))
			}
		}
		return errors.Join(err, put(batch))
	}))
	// As a kill between two parts leaves it. The next start must not go on from there.
	old, err := openAsIs(dir)
	must(t, err)
	must(t, errors.Join(load(dir+".migrating", Format, old.Dump), old.Close()))
	half, err := openAsIs(dir + ".migrating")
	must(t, err)
	must(t, errors.Join(placeMessages(half), dropTable(half, "team-body"), half.Close()))

	db, err := Open(dir)
	must(t, err)
	must(t, errors.Join(db.Dump(func(batch []Row) error {
		for _, row := range batch {
			if want := after[string(row.Key)]; string(row.Value) != want {
				return fmt.Errorf("%q is %.200s, want %.200s", row.Key, row.Value, want)
			}
			delete(after, string(row.Key))
		}
		return nil
	}), db.Close()))
	if len(after) > 0 {
		t.Errorf("%d rows are missing", len(after))
	}
}

func TestReasonsGetTheirCodes(t *testing.T) {
	db, err := Open(filepath.Join(t.TempDir(), "store"))
	must(t, err)
	defer db.Close()
	want := map[string]string{"no-op: all said": `"code":"no-op",`, "uncertain: it stopped": `"code":"uncertain",`, "the agent: no-op": ""}
	for _, name := range []string{"mail-item", "mail-receipt"} {
		table := NewTable[string, jsontext.Value](name)
		for reason, code := range want {
			rest := fmt.Sprintf(`"reason":%q,"attempt":2}`, reason)
			must(t, db.Update(func(tx *Tx) error { return table.Put(tx, reason, jsontext.Value("{"+rest)) }))
			must(t, codeReasons(db))
			must(t, db.View(func(tx *Tx) error {
				got, _, err := table.Get(tx, reason)
				if string(got) != "{"+code+rest {
					t.Errorf("%s holds %s", name, got)
				}
				return err
			}))
		}
	}
}
