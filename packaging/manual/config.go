package main

import (
	"bytes"

	"moot/configs"
)

// configPage shows the template itself, whose comments are the one description
// of each setting.
func configPage() string {
	p := generated("Configuration", "configs/node.toml")
	p.line("A node's settings are `config.toml` in its [home](../architecture.md#the-home), which starts as the file below.")
	p.line("[`configs/`](../../configs) has examples for a laptop and a server. A mistake is refused with its line, and a misspelt key")
	p.line("with the likely one. `moot up` changes only the values of its flags, and writes UTF-8.")
	p.line("\n```toml\n%s\n```\n\n## Environment", bytes.TrimSpace(configs.Node))
	p.table("Variable", "Sets")
	p.row("`MOOT_HOME`", "the home, unless `--home` is given")
	p.row("`XDG_STATE_HOME`", "the directory of the default home")
	p.row("`MOOT_PASSPHRASE`", "the passphrase of `backup` and `restore`")
	p.row("`MOOT_CONNECT_FROM`", "where `connect` looks, as its `--from` does, with commas between")
	p.row("`HTTPS_PROXY`, `NO_PROXY`, `SSL_CERT_FILE`", "how the node reaches relays; read when it starts")
	p.row("`NO_COLOR`", "output without colours")
	return p.String()
}
