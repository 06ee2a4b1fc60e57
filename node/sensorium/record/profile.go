package record

import (
	"errors"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"moot/internal/shape"
)

// A CommandProfile is a sensorium-command-profile.v1: a command that may be proposed.
type CommandProfile struct {
	Header[CommandProfile]
	Ref        string        `json:"command.profile/ref" pattern:"^[^\\x00]+$"`
	Executable string        `json:"executable" pattern:"^[^\\x00\\n\\r]+$"`
	FixedArgs  []string      `json:"fixed_args,omitzero" pattern:"^[^\\x00\\n\\r]+$"`
	Prefixes   []string      `json:"allowed_arg_prefixes,omitzero" pattern:"^[^\\x00\\n\\r]+$"` // none allows no further argument
	Roots      []string      `json:"allowed_workspace_roots" minItems:"1" pattern:"^[^\\x00]+$"`
	Env        EnvPolicy     `json:"env"`
	Network    NoNetwork     `json:"network,omitzero"`
	Limits     CommandLimits `json:"limits"`
}

// SchemaName implements Named.
func (CommandProfile) SchemaName() string { return "sensorium-command-profile.v1" }

// An EnvPolicy says which variables a command gets.
type EnvPolicy struct {
	Mode     string              `json:"mode" enum:"profile-defaults-only,allowlisted"`
	Keys     []string            `json:"keys,omitzero" uniqueItems:"true" pattern:"^[^\\x00=]+$"`
	Defaults map[string]EnvValue `json:"defaults,omitzero"`
}

// Rules implements shape.Ruled.
func (EnvPolicy) Rules() []shape.Rule {
	listed := shape.Is("mode", "allowlisted")
	return []shape.Rule{onlyIf(listed, "keys"), shape.If(shape.Has("defaults"), listed)}
}

// An EnvValue is the value of a variable.
type EnvValue string

// Schema implements huma.SchemaProvider.
func (EnvValue) Schema(huma.Registry) *huma.Schema { return shape.Text(`^[^\x00]*$`, shape.MaxBytes) }

// CommandLimits bound one run.
type CommandLimits struct {
	TimeoutMS    int64 `json:"default_timeout_ms" minimum:"1"`
	MaxTimeoutMS int64 `json:"max_timeout_ms" minimum:"1"`
	StdoutBytes  int64 `json:"stdout_bytes" minimum:"1"`
	StderrBytes  int64 `json:"stderr_bytes" minimum:"1"`
}

// NoNetwork is a profile's network policy. It has many spellings and one meaning.
type NoNetwork struct{}

// Schema implements huma.SchemaProvider.
func (NoNetwork) Schema(huma.Registry) *huma.Schema { return &huma.Schema{} }

// UnmarshalJSON refuses a policy that allows egress.
func (*NoNetwork) UnmarshalJSON(raw []byte) error {
	var policy any
	if err := json.Unmarshal(raw, &policy); err != nil || deniesEgress(policy) {
		return err
	}
	return errors.New(`a command has no network: expected "none"`)
}

func deniesEgress(policy any) bool {
	parts, ok := policy.(map[string]any)
	if !ok {
		return slices.Contains([]any{nil, false, "", "none", "disabled", "deny", "denied", "local-only", "block", "blocked"}, policy)
	}
	for name, part := range parts {
		if !slices.Contains([]string{"mode", "policy", "egress"}, name) || !deniesEgress(part) {
			return false
		}
	}
	return true
}
