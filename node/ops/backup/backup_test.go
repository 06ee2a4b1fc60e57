package backup_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"
	"github.com/fxamacker/cbor/v2"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent/credential"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/ops/backup"
	"moot/node/ops/doctor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var none api.None

// cheapKey is a passphrase without the second of work.
func cheapKey(t *testing.T, words string) backup.Key {
	key, err := backup.Passphrase(words)
	testkit.Must(t, err)
	key.Lock.(*age.ScryptRecipient).SetWorkFactor(2)
	return key
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	return content
}

func names(t *testing.T, dir string) (found []string) {
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

func encrypt(t *testing.T, key backup.Key, items ...[]byte) []byte {
	var file bytes.Buffer
	w, err := age.Encrypt(&file, key.Lock)
	testkit.Must(t, err)
	_, err = w.Write(slices.Concat(items...))
	testkit.Must(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func item(t *testing.T, value any) []byte {
	raw, err := cbor.Marshal(value)
	testkit.Must(t, err)
	return raw
}

func backedUp(n *nodetest.Node) bool {
	return slices.ContainsFunc(nodetest.Must(n, api.DiagnoseLoss, none).Checks, func(f doctor.Finding) bool { return f.Check == "backup" && f.Verdict == doctor.OK })
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	const apiKey = "sk-not-a-real-key"
	ctx, key, dir := t.Context(), cheapKey(t, "correct horse"), t.TempDir()
	ana := nodetest.New(t, "ana", "# ana's own comment\n").Start()
	testkit.Must(t, credential.In(ana.Home).Put("openai", apiKey))
	nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "notes"})
	content := bytes.Repeat([]byte("0123456789"), 120_000) // several batches, and many chunks of age
	attached := nodetest.Must(ana, api.UploadToRoom.At("notes"), content)
	nodetest.Must(ana, api.Say.At("notes"), mailbox.Letter{Text: "the plan", Attachments: []mailbox.Attachment{attached}})
	id, config := nodetest.Must(ana, api.GetStatus, none).Node, read(t, ana.Home.Config())
	save := func(ctx context.Context, path string, key backup.Key) error {
		_, err := backup.Save(ctx, ana.Home, api.NewClient(ana.Home).Dump, path, key, attestation.SystemClock)
		return err
	}
	running, stopped := filepath.Join(dir, "running"), filepath.Join(dir, "stopped")
	if save(ctx, dir, key) == nil || backedUp(ana) {
		t.Error("a backup that failed counts")
	}
	if testkit.Must(t, save(ctx, running, key)); !backedUp(ana) {
		t.Error("the running node does not know of its backup")
	}
	ana.Stop()
	testkit.Must(t, os.Remove(ana.Home.Path("last-backup.json")))
	if testkit.Must(t, save(ctx, stopped, key)); backup.Last(ana.Home, id).IsZero() || !backup.Last(ana.Home, "another").IsZero() {
		t.Error("the stopped node's backup is not noted, or as another's")
	}
	good := read(t, running)

	for _, path := range []string{running, stopped} {
		t.Run("of a node that was "+filepath.Base(path), func(t *testing.T) {
			if info, _ := os.Stat(path); info.Mode() != 0o600 || bytes.Contains(read(t, path), []byte(apiKey)) {
				t.Errorf("the file has mode %v, or is not encrypted", info.Mode())
			}
			again := nodetest.New(t, "again", "")
			testkit.Must(t, os.Remove(again.Home.Config()))
			_, err := backup.Restore(ctx, again.Home, bytes.NewReader(read(t, path)), key)
			testkit.Must(t, err)
			if path == stopped { // as if the process had died while it moved the entries up
				testkit.Must(t, os.Mkdir(again.Home.Path("restored"), 0o700))
				testkit.Must(t, os.Rename(again.Home.Path("identity.json"), again.Home.Path("restored", "identity.json")))
			}
			again.Start()
			status := nodetest.Must(again, api.Recover, api.Recovering{})
			stored, _ := credential.In(again.Home).Get("openai")
			if status.Node != id || status.Name != "ana" || stored != apiKey || !bytes.Equal(read(t, again.Home.Config()), config) {
				t.Errorf("the node is %s, %s, with another key or config", status.Name, status.Node)
			}
			if !backedUp(again) {
				t.Error("the restored node knows of no backup")
			}
			if !bytes.Equal(nodetest.Must(again, api.GetAttachment.At("notes", string(attached.Digest)), none), content) {
				t.Error("the attachment differs")
			}
		})
	}

	t.Run("a backup replaces only its like, and whole", func(t *testing.T) {
		other := filepath.Join(dir, "other")
		testkit.Must(t, os.WriteFile(other, []byte("my thesis"), 0o600))
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		for want, errs := range map[error][]error{
			backup.ErrTaken:      {save(ctx, other, key), save(ctx, dir, key), save(ctx, running, cheapKey(t, "a typo"))},
			backup.ErrUnwritable: {save(ctx, filepath.Join(dir, "no", "such"), key)},
		} {
			if slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, want) }) {
				t.Errorf("got %v, want %v", errs, want)
			}
		}
		if save(cancelled, running, key) == nil {
			t.Error("an interrupt went unnoticed")
		}
		if left := names(t, dir); len(left) != 3 || string(read(t, other)) != "my thesis" || !bytes.Equal(read(t, running), good) {
			t.Errorf("a failed backup changed something in %v", left)
		}
		if testkit.Must(t, save(ctx, running, key)); bytes.Equal(read(t, running), good) {
			t.Error("the earlier backup was not replaced")
		}
	})

	t.Run("a restore writes over nothing", func(t *testing.T) {
		for _, name := range []string{"identity.json", "config.toml", "store", "credentials"} {
			h := home.Home(t.TempDir())
			testkit.Must(t, os.WriteFile(h.Path(name), []byte("mine"), 0o600))
			if _, err := backup.Restore(ctx, h, bytes.NewReader(good), key); !errors.Is(err, backup.ErrOccupied) || len(names(t, string(h))) != 1 {
				t.Errorf("over %s: got %v", name, err)
			}
		}
	})

	t.Run("a bad file leaves nothing", func(t *testing.T) {
		decrypted, err := age.Decrypt(bytes.NewReader(good), key.Unlock)
		testkit.Must(t, err)
		plain, err := io.ReadAll(decrypted)
		testkit.Must(t, err)
		var fields map[string]cbor.RawMessage
		rows, err := cbor.UnmarshalFirst(plain, &fields)
		testkit.Must(t, err)
		manifest := item(t, fields)
		with := func(field string, value any) []byte {
			was := fields[field]
			defer func() { fields[field] = was }()
			fields[field] = item(t, value)
			return encrypt(t, key, item(t, fields), rows)
		}
		const chunk = 64<<10 + 16
		lastChunk := len(plain)%(64<<10) + 16
		flipped := slices.Clone(good)
		flipped[len(flipped)/2] ^= 1
		for name, c := range map[string]struct {
			file []byte
			want error
		}{
			"another passphrase":  {encrypt(t, cheapKey(t, "another"), plain), backup.ErrPassphrase},
			"empty":               {nil, backup.ErrNotBackup},
			"text":                {[]byte("my thesis\n"), backup.ErrNotBackup},
			"another age file":    {encrypt(t, key, []byte("my thesis\n")), backup.ErrNotBackup},
			"too much work":       {bytes.Replace(good, []byte(" 2\n"), []byte(" 30\n"), 1), backup.ErrNotBackup},
			"cut early":           {good[:1000], backup.ErrDamaged},
			"cut by a byte":       {good[:len(good)-1], backup.ErrDamaged},
			"cut between chunks":  {good[:len(good)-lastChunk-chunk], backup.ErrDamaged},
			"a flipped bit":       {flipped, backup.ErrDamaged},
			"more after its end":  {append(slices.Clone(good), 0), backup.ErrDamaged},
			"half an item":        {encrypt(t, key, plain[:len(plain)-1]), backup.ErrDamaged},
			"an endless item":     {encrypt(t, key, manifest, []byte{0x5a, 0x7f, 0xff, 0xff, 0xff}, make([]byte, 33<<20)), backup.ErrDamaged},
			"no store":            {encrypt(t, key, manifest), backup.ErrDamaged},
			"a row without a key": {encrypt(t, key, plain, item(t, []store.Row{{}})), backup.ErrDamaged},
			"no keys":             {with("identity", []byte("{}")), backup.ErrDamaged},
			"a path for a name":   {with("credentials", map[string]string{"../../../escaped": apiKey}), backup.ErrDamaged},
			"a newer format":      {with("format", store.Format+1), store.ErrNewer},
		} {
			parent := t.TempDir()
			_, err := backup.Restore(ctx, home.Home(filepath.Join(parent, "home")), bytes.NewReader(c.file), key)
			if left := names(t, parent); !errors.Is(err, c.want) || len(left) > 0 {
				t.Errorf("%s: got %v, want %v; left %v", name, err, c.want, left)
			}
		}
	})
}
