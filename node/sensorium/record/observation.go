package record

import (
	"time"

	"moot/internal/shape"
)

// A Context is a sensorium-operational-context.v1: how much harm a mistake at the source can do.
type Context struct {
	Header[Context]
	Impact  string `json:"impact/class" enum:"research,experimental,test,production,critical"`
	Summary string `json:"context/summary,omitzero" minLength:"1"`
}

// MaxSummary bounds a context's summary, in bytes.
const MaxSummary = 512

// SchemaName implements Named.
func (Context) SchemaName() string { return "sensorium-operational-context.v1" }

// Rules implements shape.Ruled.
func (Context) Rules() []shape.Rule {
	short := shape.Where("context/summary", "is at most 512 bytes", func(s string) bool { return len(s) <= MaxSummary })
	return []shape.Rule{shape.If(shape.Has("context/summary"), short)}
}

// Publication is what both kinds of descriptor say.
type Publication struct {
	Interface  InterfaceID `json:"interface/id"`
	Name       string      `json:"interface/name" minLength:"1" maxLength:"128"`
	Publisher  NodeRef     `json:"publisher/node-ref"`
	MaxTier    Tier        `json:"classification/max-tier"`
	Topic      string      `json:"classification/topic-class" minLength:"1" maxLength:"256"`
	Generation Ref         `json:"source/generation-ref"`
	Context    Context     `json:"operational/context"`
	Supersedes InterfaceID `json:"supersedes/interface-id,omitzero"`
	Published  time.Time   `json:"published/at"`
	Expires    time.Time   `json:"expires/at"`
}

// A Descriptor is a sensorium-interface-descriptor.v1: a source that can be observed. It never changes.
type Descriptor struct {
	Header[Descriptor]
	Publication
	Kind      string     `json:"interface/kind" enum:"observation"`
	Output    Ref        `json:"output/schema-ref" pattern:"[\\s\\S]"`
	Delivery  string     `json:"delivery/semantics" enum:"latest-state,ordered-events"`
	Modes     []string   `json:"access/modes" minItems:"1" maxItems:"2" uniqueItems:"true" enum:"read,subscribe"`
	Redaction string     `json:"redaction/profile-ref,omitzero" minLength:"1" maxLength:"512"`
	Limits    FeedLimits `json:"limits"`
	Overflow  string     `json:"overflow/policy" enum:"coalesce-latest,emit-gap,close-subscription"`
}

// LatestState is the delivery that keeps only the newest frame, and the only one that a room carries.
const LatestState = "latest-state"

// DescribeScreen returns the descriptor of a terminal's screen as a room carries it.
func DescribeScreen(p Publication) Descriptor {
	return Descriptor{
		Publication: p, Kind: "observation", Output: SchemaRef(Snapshot{}),
		Delivery: LatestState, Modes: []string{"subscribe"}, Overflow: "coalesce-latest",
		Limits: FeedLimits{FrameBytes: shape.MaxBytes, BatchFrames: 1, BatchBytes: shape.MaxBytes, LeaseSeconds: 86400},
	}
}

// SchemaName implements Named.
func (Descriptor) SchemaName() string { return "sensorium-interface-descriptor.v1" }

// Rules implements shape.Ruled.
func (Descriptor) Rules() []shape.Rule {
	ordered := shape.Is("delivery/semantics", "ordered-events")
	return []shape.Rule{
		onlyIf(ordered, "limits.replay/max-frames", "limits.replay/max-seconds"),
		shape.One(ordered, shape.Is("overflow/policy", "coalesce-latest")),
	}
}

// FeedLimits bound what a source delivers.
type FeedLimits struct {
	FrameBytes    int `json:"frame/max-bytes" minimum:"1" maximum:"1048576"`
	BatchFrames   int `json:"batch/max-frames" minimum:"1" maximum:"256"`
	BatchBytes    int `json:"batch/max-bytes" minimum:"1" maximum:"1048576"`
	LeaseSeconds  int `json:"lease/max-seconds" minimum:"1" maximum:"86400"`
	ReplayFrames  int `json:"replay/max-frames,omitzero" minimum:"1" maximum:"4096"`
	ReplaySeconds int `json:"replay/max-seconds,omitzero" minimum:"1" maximum:"86400"`
}

// A Lifecycle is where a publication stands.
type Lifecycle string

// The stages of a publication. The last two are final.
const (
	Published Lifecycle = "published"
	Suspended Lifecycle = "suspended"
	Withdrawn Lifecycle = "withdrawn"
	Expired   Lifecycle = "expired"
)

// A Status is a sensorium-interface-status.v1.
type Status struct {
	Header[Status]
	Interface   InterfaceID `json:"interface/id"`
	Lifecycle   Lifecycle   `json:"lifecycle/status" enum:"published,suspended,withdrawn,expired"`
	Health      string      `json:"health/status" enum:"ready,degraded"`
	Reason      string      `json:"health/reason,omitzero" minLength:"1" maxLength:"256"`
	Replacement InterfaceID `json:"replacement/interface-id,omitzero"`
	At          time.Time   `json:"status/at"`
}

// NewStatus returns the status of a healthy source.
func NewStatus(id InterfaceID, stage Lifecycle, now time.Time) Status {
	return Status{Interface: id, Lifecycle: stage, Health: "ready", At: now}
}

// SchemaName implements Named.
func (Status) SchemaName() string { return "sensorium-interface-status.v1" }

// Rules implements shape.Ruled.
func (Status) Rules() []shape.Rule {
	return []shape.Rule{
		onlyIf(shape.Is("health/status", "degraded"), "health/reason"),
		shape.If(shape.Has("replacement/interface-id"), shape.Is("lifecycle/status", "withdrawn")),
	}
}

// A Frame is a sensorium-interface-frame.v1: one state or event of a source.
type Frame struct {
	Header[Frame]
	Kind          string         `json:"frame/kind" enum:"snapshot,event,gap,end"`
	Observed      time.Time      `json:"observed/at"`
	Emitted       time.Time      `json:"emitted/at"`
	PayloadSchema Ref            `json:"payload/schema-ref,omitzero" pattern:"[\\s\\S]"`
	Payload       Payload        `json:"payload,omitzero"`
	Artifact      string         `json:"artifact/ref,omitzero" minLength:"1" maxLength:"512"`
	GapFrom       string         `json:"gap/from-cursor,omitzero" minLength:"1" maxLength:"4096"`
	GapTo         string         `json:"gap/to-cursor,omitzero" minLength:"1" maxLength:"4096"`
	EndReason     string         `json:"terminal/reason,omitzero" minLength:"1" maxLength:"128"`
	Class         Classification `json:"classification"`
}

// SchemaName implements Named.
func (Frame) SchemaName() string { return "sensorium-interface-frame.v1" }

// Rules implements shape.Ruled.
func (Frame) Rules() []shape.Rule {
	data := shape.Is("frame/kind", "snapshot", "event")
	return []shape.Rule{
		onlyIf(data, "payload/schema-ref"),
		shape.If(data, shape.One(shape.Has("payload"), shape.Has("artifact/ref"))),
		shape.If(shape.Not(data), shape.Lacks("payload", "artifact/ref")),
		onlyIf(shape.Is("frame/kind", "gap"), "gap/from-cursor", "gap/to-cursor"),
		onlyIf(shape.Is("frame/kind", "end"), "terminal/reason"),
	}
}

// A ReadResult is a sensorium-interface-read-result.v1: the frames of one delivery.
type ReadResult struct {
	Header[ReadResult]
	Interface    InterfaceID `json:"interface/id"`
	Generation   Ref         `json:"source/generation-ref"`
	Context      Context     `json:"operational/context"`
	Delivery     string      `json:"delivery/kind" enum:"one-shot,subscription"`
	Subscription string      `json:"subscription/id,omitzero" pattern:"^sensorium-subscription:\\S+$" maxLength:"512"`
	Outcome      string      `json:"batch/outcome" enum:"data,no-change,terminal"`
	Next         string      `json:"cursor/next,omitzero" minLength:"1" maxLength:"4096"`
	Frames       []Frame     `json:"frames" maxItems:"256"`
	Diagnostics  Diagnostics `json:"delivery/diagnostics"`
	Cause        Cause       `json:"causal/context"`
}

// Diagnostics count what a delivery left out.
type Diagnostics struct {
	Coalesced int64 `json:"coalesced/count" minimum:"0"`
	Gaps      int64 `json:"gap/count" minimum:"0"`
}

// SchemaName implements Named.
func (ReadResult) SchemaName() string { return "sensorium-interface-read-result.v1" }

// Rules implements shape.Ruled.
func (ReadResult) Rules() []shape.Rule {
	subscribed := shape.Is("delivery/kind", "subscription")
	empty := shape.Where("frames", "is empty", func(frames []any) bool { return len(frames) == 0 })
	ends := shape.Where("frames", "is one end frame", func(frames []any) bool {
		return len(frames) == 1 && frames[0].(map[string]any)["frame/kind"] == "end" // each frame has passed its own shape
	})
	return []shape.Rule{
		onlyIf(subscribed, "subscription/id"),
		shape.If(subscribed, shape.Has("cursor/next")),
		shape.If(shape.Is("batch/outcome", "no-change"), empty),
		shape.If(shape.Is("batch/outcome", "data"), shape.Not(empty)),
		shape.If(shape.Is("batch/outcome", "terminal"), subscribed, ends),
	}
}

// A Snapshot is a sensorium-terminal-screen-snapshot.v1: the text that a terminal shows.
type Snapshot struct {
	Header[Snapshot]
	Session  string         `json:"terminal.session/ref" pattern:"^[^\\x00]+$"`
	From     uint64         `json:"from.seq/no"`
	To       uint64         `json:"to.seq/no"`
	Viewport Viewport       `json:"viewport"`
	Backlog  string         `json:"omitted-backlog/sha256,omitzero" pattern:"^sha256:[A-Za-z0-9_-]+$"`
	Class    Classification `json:"classification"`
}

// SchemaName implements Named.
func (Snapshot) SchemaName() string { return "sensorium-terminal-screen-snapshot.v1" }

// A Viewport is the visible part of a terminal.
type Viewport struct {
	Rows      int    `json:"rows" minimum:"1"`
	Cols      int    `json:"cols" minimum:"1"`
	CursorRow int    `json:"cursor.row" minimum:"0" required:"false"`
	CursorCol int    `json:"cursor.col" minimum:"0" required:"false"`
	Text      string `json:"text"`
}
