package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// system is what any program needs in order to start, on Linux or macOS. The
// rest of /etc is left out, since it has secrets.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu",
	"/etc/ld.so.*", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/localtime", "/etc/os-release",
	"/etc/terminfo", "/etc/inputrc", "/etc/bash.bashrc", "/etc/vim", "/etc/gitconfig", "/etc/mime.types", "/etc/java*", "/etc/python3*",
	"/etc/hosts", "/etc/resolv.conf", "/etc/services", "/etc/protocols",
	"/etc/ssl/openssl.cnf", "/etc/ssl/cert.pem", "/etc/ssl/certs", "/etc/ca-certificates", "/etc/crypto-policies", "/etc/pki/ca-trust", "/etc/pki/tls/cert*",
	"/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer", "/Library/Frameworks",
	"/Applications/Xcode.app", "/private/var/select", "/private/var/db/timezone", "/private/var/db/xcode_select_link",
}

// stores are where tools keep compilers and downloaded packages: within the
// folder that a variable names, or else the usual one in the user's home.
var stores = []struct{ variable, usual, part string }{
	{"GOROOT", "", ""}, {"GOMODCACHE", "", ""}, {"GOPATH", "go", "pkg/mod"},
	{"RUSTUP_HOME", ".rustup", ""}, {"CARGO_HOME", ".cargo", "registry"}, {"CARGO_HOME", ".cargo", "git/checkouts"},
	{"PYENV_ROOT", ".pyenv", "versions"}, {"PYTHONUSERBASE", ".local", "lib"}, {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ""},
	{"VIRTUAL_ENV", "", ""}, {"CONDA_PREFIX", "", ""}, {"JAVA_HOME", "", ""}, {"NVM_DIR", ".nvm", "versions"},
}

// signs mark the folder above a program's as one installation: of Go, Python, a
// venv, conda, a version manager, Node, Rust, Java or Homebrew.
var signs = []string{"pkg/tool", "lib/python3*/os.py", "pyvenv.cfg", "conda-meta", "shims", "include/node", "lib/rustlib", "lib/jrt-fs.jar", "Cellar"}

// secrets are where an installation keeps its registries' passwords, and its services' data.
var secrets = []string{"etc/npmrc", ".npmrc", "pip.conf", ".condarc", "condarc", ".env", ".netrc", "credentials", "credentials.toml", "var"}

// ToolchainEnv returns the variables of this process by which a toolchain is found.
func ToolchainEnv() []string {
	env := []string{"PATH=" + os.Getenv("PATH")}
	for _, store := range stores {
		if value := os.Getenv(store.variable); value != "" {
			env = append(env, store.variable+"="+value)
		}
	}
	return slices.Compact(env)
}

// addToolchain shows the programs, those on the PATH, and what they are installed with.
func (v *view) addToolchain(programs, env []string) {
	vars := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	v.hideSecrets("/usr/local")
	for _, store := range stores {
		if dir, _, _ := strings.Cut(vars[store.variable], ":"); dir != "" || store.usual != "" {
			v.addTree(filepath.Join(cmp.Or(dir, filepath.Join(os.Getenv("HOME"), store.usual)), store.part))
		}
	}
	for _, dir := range filepath.SplitList(vars["PATH"]) {
		real, _ := follow(dir)
		if !strings.HasSuffix(real, "bin") && filepath.Base(real) != "shims" { // any other may be a folder of documents
			continue
		}
		v.addTree(dir)
		if v.addInstallation(real); within(real, "/usr") && !within(real, "/usr/local") {
			continue // thousands of links, which stay in the system
		}
		entries, _ := os.ReadDir(real) // the program could not list it either
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				programs = append(programs, filepath.Join(dir, entry.Name()))
			}
		}
	}
	for _, program := range programs {
		real, links := follow(program)
		if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() || within(real, v.node) {
			continue
		}
		// A venv in the granted folder leads to its Python, but a link there leads to no other file.
		if v.addInstallation(filepath.Dir(real)) || !v.planted(links) {
			v.show(program, readable)
		}
	}
}

// addInstallation shows the installation that a folder of programs belongs to, if there is one.
func (v *view) addInstallation(dir string) bool {
	if before, _, found := strings.Cut(dir+"/", "/node_modules/"); found {
		return v.addTree(before + "/node_modules")
	}
	prefix := filepath.Dir(dir)
	marked := slices.ContainsFunc(signs, func(sign string) bool {
		found, _ := fs.Glob(os.DirFS(prefix), sign)                                // the patterns are ours
		return len(found) > 0 && v.at(filepath.Join(prefix, found[0])) != writable // or the program could have made it
	})
	return marked && v.addTree(prefix)
}

// addTree shows a folder of the toolchain, unless it has more of a home in it than that.
func (v *view) addTree(dir string) bool {
	real, links := follow(dir)
	if real == "" || v.planted(links) || within(v.user, real) || real == filepath.Join(v.user, ".local") || within(real, v.node) {
		return false
	}
	if v.at(real) != writable {
		v.show(dir, readable)
		v.hideSecrets(real)
	}
	return true
}

func (v *view) hideSecrets(dir string) {
	for _, name := range secrets {
		// A link's target is hidden unless it was granted.
		path := filepath.Join(dir, name)
		if real, _ := follow(path); real == path && v.Paths[path] == "" {
			v.hide(path)
		}
	}
}
