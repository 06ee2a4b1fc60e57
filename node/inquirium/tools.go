package inquirium

// An ApprovalMode says who decides whether a harness may use a tool.
type ApprovalMode string

// The modes, from most careful to least.
const (
	Manual     ApprovalMode = "manual"      // the owner, in the inbox
	AutoReview ApprovalMode = "auto-review" // Guardian
	FullAccess ApprovalMode = "full"        // nobody
)

// ApprovalModes are in that order.
var ApprovalModes = []ApprovalMode{Manual, AutoReview, FullAccess}

// Tools is what an owner grants a harness. The zero value is no tool at all.
type Tools struct {
	Folder     string       `json:"folder,omitzero" maxLength:"4096" doc:"The harness's working folder, or a LingTai agent's own."`
	Allow      []string     `json:"allow,omitzero" maxItems:"64" doc:"The tools that it is given."`
	Approval   ApprovalMode `json:"approval,omitzero" enum:"manual,auto-review,full"`
	Read       []string     `json:"read_only,omitzero" maxItems:"16" maxLength:"4096" doc:"Further folders that it may read in the sandbox, such as a cloud's login."`
	Unconfined bool         `json:"unconfined,omitzero" doc:"Run it outside the sandbox, with all that the node's user has."`
}

// A Permission is a harness's request to use a tool. All of its text comes
// from a model.
type Permission struct {
	Tool    string
	Action  string // exactly what would be done, such as the tool's input as JSON
	Options []Option
	// Edits are all that the action does, if that is to change files.
	Edits []Edit
	// Reads are the paths that it reads, if it does nothing else.
	Reads []string
}

// An Option is one answer that the harness offers.
type Option struct {
	ID    string
	Label string
	Kind  OptionKind
}

// An OptionKind says what choosing an option does.
type OptionKind string

// The kinds of option, as ACP names them.
const (
	AllowOnce    OptionKind = "allow_once"
	AllowAlways  OptionKind = "allow_always"
	RejectOnce   OptionKind = "reject_once"
	RejectAlways OptionKind = "reject_always"
)

// A Verdict answers a Permission. Without an Option it denies.
type Verdict struct {
	Option string // the ID of one of the request's options
	Reason string // for the harness, when it is denied
}
