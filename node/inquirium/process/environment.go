package process

import (
	"os"
	"slices"
)

// allowed lets a program find its files, its login and its language.
var allowed = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

// Network returns the variables that say how this machine reaches the internet,
// for the Pass of a program that calls a model.
func Network() []string {
	return []string{
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
		"NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "SSL_CERT_FILE", "SSL_CERT_DIR",
	}
}

func inherited(spec Spec) []string {
	env := []string{} // nil would inherit everything
	for _, name := range slices.Concat(allowed, spec.Pass) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
