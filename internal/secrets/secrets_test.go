package secrets

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/attestation"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

func random(r *rand.Rand, alphabet string, n int) string {
	b := make([]byte, n)
	for i := range b {
		b[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(b)
}

func TestEveryRuleCanRun(t *testing.T) {
	set := load()
	lists := []allowlist{set.Allowlist}
	for _, r := range set.Rules {
		if r.Regex == nil && r.Path == nil || r.Regex != nil && len(r.Keywords) == 0 {
			t.Errorf("%s would never be tried", r.ID)
		}
		lists = append(append(lists, r.Allowlists...), allowlist{Regexes: []*pattern{r.Regex, r.Path}})
	}
	for _, list := range lists {
		for _, p := range slices.Concat(list.Paths, list.Regexes) {
			if p != nil {
				p.compiled()
			}
		}
	}
}

func TestSecretsAreFound(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(random(r, letters, ed25519.SeedSize))))
	testkit.Must(t, err)
	identity, err := json.Marshal(attestation.NewIdentity())
	testkit.Must(t, err)
	for _, c := range []struct {
		path, content string
		want          Finding
	}{
		{"id", "İ\n" + string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), Finding{"private-key", 2}},
		{"ci.yml", "a\nb\nrun: gh --with ghp_" + random(r, letters+digits, 36), Finding{"github-pat", 3}},
		{"db.go", `const apiKey = "` + random(r, letters+digits, 32) + `"`, Finding{"generic-api-key", 1}},
		{"stdin", "URL=postgres://app:" + random(r, letters+digits, 16) + "@db/app\n", Finding{"password-in-url", 1}},
		{"home/identity.json", string(identity), Finding{"moot-identity", 1}},
		{"certs/me.p12", "", Finding{"pkcs12-file", 0}},
	} {
		if got := Scan(c.path, c.content); !slices.Equal(got, []Finding{c.want}) {
			t.Errorf("%s: %v", c.path, got)
		}
	}
	for _, alphabet := range []string{letters, letters + digits, digits + "abcdef", letters + digits + "+/", letters + digits + "!#$%&()*@^"} {
		for _, length := range []int{12, 20, 40} {
			for range 50 {
				if line := "PORT=80\nDB_PASSWORD=" + random(r, alphabet, length) + "\n"; len(Scan(".env", line)) != 1 {
					t.Errorf("missed %q", line)
				}
			}
		}
	}
}

func TestOrdinaryTextHasNone(t *testing.T) {
	for line := range strings.Lines(`DB_PASSWORD=
DB_PASSWORD=changeme
DB_PASSWORD=${DB_PASSWORD}
DB_PASSWORD="$(cat /run/db)"
POSTGRES_PASSWORD=postgres
API_KEY=<your key here>
export OPENAI_API_KEY=sk-...
SECRET_KEY=os.environ["SECRET_KEY"]
TLS_PRIVATE_KEY=/etc/ssl/private/site.pem
password := r.FormValue("password")
token = lexer.next_token()
url = "postgres://user:password@localhost/db"
url = f"https://{user}:{credential}@{host}/"
if strings.HasPrefix(s, "-----BEGIN PRIVATE KEY-----") {
`) {
		if got := Scan("file", line); got != nil {
			t.Errorf("%v in %s", got, line)
		}
	}
}

func BenchmarkScan(b *testing.B) {
	source := strings.Repeat("func (s *Service) key(tx *store.Tx) (Token, error) {\n\treturn load(tx, s.id)\n}\n\n// It says why.\n\n", 10_000)
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		Scan("a.go", source)
	}
}
