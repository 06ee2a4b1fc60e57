// Code generated from the API's description by `make console-types`. DO NOT EDIT.

declare namespace Api {
  namespace agent { type Agent = { added: string; borrows?: Api.agent.Model; participant: string; profile: Api.agent.Profile; state: "running" | "suspended" | "stopped" } }
  namespace agent { type Amount = { calls?: number; cost_micros?: number; time_ms?: number; tokens?: number } }
  namespace agent { type Budget = { concurrent?: number; day?: Api.agent.Amount; peer?: Api.agent.Amount; reply_tokens?: number; round?: Api.agent.Amount; timeout_ms?: number } }
  namespace agent { type Chairing = { agent: string; why: "chosen" | "first-model" | "no-model" | "chosen-unfit" } }
  namespace agent { type Change = { budget?: Api.agent.Budget; classifier?: boolean; clear?: Array<"budget.concurrent" | "budget.day.calls" | "budget.day.cost_micros" | "budget.day.time_ms" | "budget.day.tokens" | "budget.peer.calls" | "budget.peer.cost_micros" | "budget.peer.time_ms" | "budget.peer.tokens" | "budget.reply_tokens" | "budget.round.calls" | "budget.round.cost_micros" | "budget.round.time_ms" | "budget.round.tokens" | "budget.timeout_ms" | "classifier" | "display" | "grants" | "instructions" | "parent" | "price.input_micros" | "price.output_micros" | "runtime.adapter" | "runtime.command" | "runtime.context" | "runtime.credential" | "runtime.effort" | "runtime.env" | "runtime.fast" | "runtime.key_env" | "runtime.model" | "runtime.notes" | "runtime.runtime" | "runtime.session" | "runtime.tools.allow" | "runtime.tools.approval" | "runtime.tools.folder" | "runtime.tools.read_only" | "runtime.tools.unconfined" | "runtime.url" | "tags">; display?: string; grants?: Array<string>; instructions?: string; name: string; parent?: string; price?: Api.agent.Price; runtime?: Api.inquirium.Config; tags?: Array<string> } }
  namespace agent { type Conformance = { at: string; code?: string; digest: string; passed: boolean; streams?: "reply" | "more"; took_ms: number; without_tools?: boolean } }
  namespace agent { type Event = { at: string; binding?: string; capability?: string; code?: string; cursor?: number; digest?: string; estimated?: boolean; instruction_hash?: string; kind: string; model?: string; peer?: string; purpose?: string; ruling?: Api.agent.Ruling; runtime?: string; seen?: Api.agent.Seen; spent?: Api.agent.Amount; step?: string; without_tools?: boolean } }
  namespace agent { type Failure = { at: string; code: string; detail: string; limit?: string; reason: string } }
  namespace agent { type Live = { agent?: string; binding?: string; call?: number; ended?: boolean; failure?: string; gap?: boolean; peer?: string; progress?: string; purpose?: string; text?: string } }
  namespace agent { type Model = { agent: string; effort?: string; fast?: boolean; model?: string } }
  namespace agent { type Origin = { known?: boolean; payer?: string; peers?: Array<string> } }
  namespace agent { type PeerSpend = { peer: string; spent: Api.agent.Amount; used: Api.agent.Amount } }
  namespace agent { type Place = { ledger?: number; mailbox?: number } }
  namespace agent { type Price = { input_micros?: number; output_micros?: number } }
  namespace agent { type Profile = { budget?: Api.agent.Budget; classifier?: boolean; display?: string; grants?: Array<string>; instructions?: string; name: string; parent?: string; price?: Api.agent.Price; runtime?: Api.inquirium.Config; tags?: Array<string> } }
  namespace agent { type Rebinding = { room?: string; session?: string } }
  namespace agent { type Renewal = { peers?: boolean } }
  namespace agent { type Report = { added: string; borrows?: Api.agent.Model; day: string; held?: "everyone" | "peers"; last_failure?: Api.agent.Failure; participant: string; peers: Array<Api.agent.PeerSpend>; profile: Api.agent.Profile; ready: boolean; reserved: Api.agent.Amount; sessions: Array<Api.agent.Session>; spent: Api.agent.Amount; state: "running" | "suspended" | "stopped"; test?: Api.agent.Conformance; used: Api.agent.Amount; without_tools?: boolean } }
  namespace agent { type Ruling = { allowed: boolean; by: string; cause?: string; fallback?: string } }
  namespace agent { type Seen = { digest?: string; generation: string; impact: string; interface: string; owner: string; source: string } }
  namespace agent { type Session = { expires?: string; id?: string; lost?: boolean; origin?: Api.agent.Origin; room?: string; seen?: Api.agent.Place; workspace: string } }
  namespace api { type Agents = { agents: Array<Api.agent.Agent> } }
  namespace api { type Consents = { consents: Array<Api.round.Consent> } }
  namespace api { type ConsoleUpdate = { exit?: number | null; refused?: Api.refusal.Refusal; terminal?: Api.sensorium.Terminal; view?: Api.workbench.View } }
  namespace api { type Credential = { key: string } }
  namespace api { type Credentials = { names: Array<string> } }
  namespace api { type Decision = { status: "accepted" | "declined" } }
  namespace api { type DefaultChair = { agent: string } }
  namespace api { type Directories = { directories: Array<Api.federation.DirectoryStatus> } }
  namespace api { type Dismissals = { dismissed: Array<Api.review.Known> } }
  namespace api { type DraftRef = { digest: string } }
  namespace api { type Evals = { evals: Array<Api.eval.Report> } }
  namespace api { type FeedUpdate = { ended?: boolean; refused?: Api.refusal.Refusal; sight?: Api.sensorium.Sight; wide?: Array<string> } }
  namespace api { type Inbox = { items: Array<Api.approval.Item>; latest: number; notices: Array<Api.approval.Notice>; unread: number } }
  namespace api { type Invites = { invites: Array<Api.round.InviteView> } }
  namespace api { type Layouts = { layouts: Array<Api.console.Element> } }
  namespace api { type Mail = { mail: Array<Api.mailbox.Item> } }
  namespace api { type MailWait = { as: string; room?: string; wait_ms?: number } }
  namespace api { type Map = { address?: string; directories: Array<Api.federation.DirectoryStatus>; federation: string; name: string; node: string; outbox: number; passport_expires: string; peers: Array<Api.federation.Peer>; relays: Array<Api.federation.RelayStatus>; rooms: Array<Api.api.MappedRoom>; root: boolean } }
  namespace api { type MappedRoom = { epoch: number; host: string; id: string; live: boolean; name?: string; nodes: Array<string>; relay?: string; trouble?: Api.refusal.Refusal } }
  namespace api { type MemberName = { name: string } }
  namespace api { type Members = { members: Array<Api.federation.Peer> } }
  namespace api { type Models = { models: Array<Api.role.Choice> } }
  namespace api { type NewAgent = { budget?: Api.agent.Budget; classifier?: boolean; display?: string; grants?: Array<string>; instructions?: string; name: string; parent?: string; price?: Api.agent.Price; replace?: boolean; runtime?: Api.inquirium.Config; tags?: Array<string> } }
  namespace api { type NewImpact = { impact: "research" | "experimental" | "test" | "production" | "critical"; reason?: string } }
  namespace api { type NewOffer = { agent: string; lift?: Array<"to" | "review" | "manual">; manual?: boolean; price?: number | null; raw?: boolean | null; resume?: boolean; review?: boolean; to?: Array<string>; topics?: Array<string> } }
  namespace api { type None = { [name: string]: unknown } }
  namespace api { type Offers = { offers: Array<Api.catalog.Listing> } }
  namespace api { type OwnOffers = { offers: Array<Api.catalog.OwnOffer> } }
  namespace api { type Patches = { patches: Array<Api.patch.Kept> } }
  namespace api { type Pong = { clock_offset_ms: number; name: string; node: string; path: string; rtt_ms: number; version: string } }
  namespace api { type QueryRef = { query_id: string } }
  namespace api { type Receipts = { receipts: Array<Api.mailbox.Receipt> } }
  namespace api { type ReceiptsByMessage = { messages: Array<Api.mailbox.Sent> } }
  namespace api { type Records = { records: Array<Api.round.Record> } }
  namespace api { type Recovering = { finish?: boolean } }
  namespace api { type RelayURL = { url: string } }
  namespace api { type Relays = { relays: Array<Api.federation.RelayStatus> } }
  namespace api { type RemarkText = { chair?: string; text: string } }
  namespace api { type Renewed = { held?: "peers"; was?: "everyone" | "peers" } }
  namespace api { type Results = { more?: boolean; results: Array<Api.search.Result> } }
  namespace api { type Rooms = { former: Array<string>; left: Array<Api.mailbox.Room>; rooms: Array<Api.mailbox.Room> } }
  namespace api { type Rounds = { rounds: Array<Api.round.Summary> } }
  namespace api { type Scores = { scores: Array<Api.score.Score> } }
  namespace api { type ServerGrants = { grants: Array<Api.toolsearch.Grant> } }
  namespace api { type Sessions = { sessions: Array<Api.agent.Session> } }
  namespace api { type ShownPatch = { added: number; agent: string; allowed?: Array<string>; applied?: string; change: Api.repo.Change; changes_tests?: Array<string>; created: string; digest?: string; exit?: number; files: Array<string>; id: string; original_tests?: "passed" | "failed" | "timed-out" | "not-run"; output?: string; query?: string; removed: number; replaced?: { [name: string]: number }; repository: string; summary?: string; task: string; test?: Api.corpus.Tests; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; unfinished?: boolean; why?: string } }
  namespace api { type Status = { address?: string; api: string; directories: Array<Api.federation.DirectoryStatus>; disk: Api.store.Space; federation: string; name: string; node: string; outbox: number; passport_expires: string; peers: Array<Api.federation.Peer>; pid: number; recovery?: Api.recovery.Status; refusals: Api.doctor.Refusals; relays: Array<Api.federation.RelayStatus>; root: boolean; unread: number; version: string; waiting: number } }
  namespace api { type StoreFormat = { format: number } }
  namespace api { type StoreRows = { rows: Array<Api.store.Row> } }
  namespace api { type TeamFiles = { paths: Array<string> } }
  namespace api { type Teams = { teams: Array<Api.team.Team> } }
  namespace api { type Terminals = { terminals: Array<Api.sensorium.Terminal> } }
  namespace api { type Texts = { texts: Array<string> } }
  namespace api { type TokenScope = { as?: string; dir?: string; room?: string } }
  namespace api { type ToolCall = { arguments?: { [name: string]: unknown } } }
  namespace api { type ToolResult = { progress?: string; text: string } }
  namespace api { type Tools = { round?: boolean; tools: Array<Api.toolbox.Spec> } }
  namespace api { type Topics = { digest: string; topics: Array<Api.catalog.Topic> } }
  namespace api { type Trace = { events: Array<Api.agent.Event> } }
  namespace api { type TurnRef = { overlay_id: string } }
  namespace api { type Usage = { disk: Api.store.Space; goroutines: number; heap_bytes: number; tables: Array<Api.store.Tally> } }
  namespace api { type Withdrawal = { queued: boolean } }
  namespace approval { type Decision = { approved: boolean; item: Api.approval.Item } }
  namespace approval { type Item = { agent?: string; detail?: string; filed: string; id: string; kind: string; lapses?: string; peer?: string; question?: string; reads?: boolean; room_id?: string; subject: string; summary: string } }
  namespace approval { type Notice = { at: string; item?: string; kind: "approval" | "mention" | "reply" | "round" | "failure" | "terminal" | "keepers"; message?: string; number: number; place?: string; query?: string; room?: string; room_id?: string; summary: string; terminal?: string; text?: string } }
  namespace approval { type Reading = { place?: string; up_to?: number } }
  namespace attachment { type Part = { path: string; size: number } }
  namespace attachment { type Report = { digest: string; kind: "text" | "image" | "unreadable"; largest?: Array<Api.attachment.Part>; name: string; secrets?: Array<Api.attachment.Secret>; size: number; summary: string; tokens: number; warnings: Array<string> } }
  namespace attachment { type Secret = { file: string; line?: number; rule: string } }
  namespace attestation { type Subject = { id: string; kind: "nym" | "participant" | "node" | "routing-subject" | "organization" } }
  namespace broker { type Batch = { changed: Array<string>; cursor: string } }
  namespace bundle { type MissingTurn = { reason: string; speaker: string; turn: number } }
  namespace bundle { type Report = { agreement?: Api.corpus.Agreement; answer: string; approval: string; base?: string; chair?: string; choice?: string; commit_checked?: boolean; does_not_prove: Array<string>; federation: string; fix?: Api.corpus.Fixed; method: string; missing_turns: Array<Api.bundle.MissingTurn>; panel: Array<Api.corpus.Panelist>; pinned: boolean; proves: Array<string>; published: string; query: string; question: string; requester: Api.bundle.Requester; review?: Api.corpus.Reviewed; root_changes: number; transcript_checked: boolean; tree?: string; turns: Array<Api.bundle.Turn> } }
  namespace bundle { type Requester = { name: string; node: string; participant: string } }
  namespace bundle { type Turn = { digest: string; participant: string; saw: Array<string>; speaker: string; turn: number } }
  namespace catalog { type Listing = { agent: string; disabled?: boolean; expires: string; id: string; manual: boolean; model_class: string; node: string; notice?: string; participant: string; price: number; provider: string; queued?: boolean; raw?: string; review: boolean; to?: Array<string>; topics: Array<string> } }
  namespace catalog { type NewTopic = { labels?: Array<string>; parent?: string; term: string } }
  namespace catalog { type OwnOffer = { agent: string; audience?: Array<string>; disabled?: boolean; expires: string; id: string; manual: boolean; model_class: string; node: string; notice?: string; participant: string; price: number; provider: string; queued?: boolean; raw?: string; review: boolean; to?: Array<string>; topics: Array<string>; withdrawn?: boolean } }
  namespace catalog { type Topic = { labels: Array<string>; parent: string | null; term: string; weight?: number } }
  namespace console { type Element = { children?: Array<Api.console.Element>; href?: string; start?: number; tag?: string; text?: string } }
  namespace console { type Login = { expires: string; url: string } }
  namespace control { type Claim = { name?: string; wait_ms?: number } }
  namespace control { type Hold = { epoch: number; expires: string; lease: string } }
  namespace control { type Input = { cols?: number; keys?: string; lease?: string; rows?: number; signal?: "TERM" | "INT" | "KILL" | "STOP" | "CONT" } }
  namespace corpus { type Absence = { code?: string; layer?: string; outcome: "spare" | "late" | "away" | "silent" | "declined" | "failed" | "interrupted" | "lost"; reason: string } }
  namespace corpus { type Agreement = { for: number; of: number } }
  namespace corpus { type Assignment = { "acceptance/mode"?: "local-participant" | "local-policy"; "assignment/id": string; "decided-at"?: string; "decision/by"?: string; "expires-at": string; "idempotency/key": string; participant: Api.attestation.Subject; "proposed-at": string; "proposed/by": string; "query/id": string; "revision/no": number; role: "implementer" | "reviewer" | "adversarial-critic" | "summarizer"; "room/id": string; "schema/v": 1; status: "proposed" | "accepted" | "declined" } }
  namespace corpus { type Fixed = { before: string; chosen?: string; command: string; diff?: string; patches: Array<Api.corpus.Patch>; unconfined?: boolean } }
  namespace corpus { type Omission = { path: string; secret?: boolean; unreviewed?: boolean; why: string } }
  namespace corpus { type Overlay = { "assignment/id": string; "class/key": "Public" | "Community" | "Personal"; "decided-at"?: string; "decision/by"?: string; "expires-at": string; "idempotency/key": string; "instruction/rendered"?: string; "instruction/text": string; kind: "task-guidance" | "review-criteria" | "adversarial-check" | "summary-criteria"; "overlay/id": string; participant: Api.attestation.Subject; "policy/ref"?: string; position: "preamble" | "postamble"; "proposed-at": string; "proposed/by": string; "query/id": string; "revision/no": number; role: "implementer" | "reviewer" | "adversarial-critic" | "summarizer"; "room/id": string; "schema/v": 1; status: "proposed" | "accepted" | "declined"; "turn/no": number } }
  namespace corpus { type Panelist = { agent: string; node: string; outcome: string; participant: string; provider: string } }
  namespace corpus { type Patch = { added: number; agent: string; changes_tests?: Array<string>; digest?: string; exit?: number; files: Array<string>; id: string; original_tests?: "passed" | "failed" | "timed-out" | "not-run"; output?: string; removed: number; summary?: string; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; unfinished?: boolean; why?: string } }
  namespace corpus { type Phase = { guidance?: string; name: string; overlay?: "task-guidance" | "review-criteria" | "adversarial-check" | "summary-criteria"; reads?: Array<string>; share: number; task: string; who: string } }
  namespace corpus { type Read = { agent: string; bytes: number; found?: Array<string>; key?: string; path: string; pattern?: string; refused?: boolean; tool: string } }
  namespace corpus { type Receipt = { "answer/accepted"?: boolean; "arbiter/signatures"?: Array<string>; "confirmation/mode": "arbiter-confirmed" | "self-confirmed" | "manual-review-only"; "contract/id": string; "created-at": string; outcome: "settled" | "rejected" | "expired" | "canceled"; "payee/participant-id": string; "payee/signature"?: string; "payer/participant-id": string; "payer/signature"?: string; policy_annotations?: { [name: string]: unknown }; "question/id": string; "receipt/id": string; "rejection/reason"?: string; "schema/v": 1; "settled-at"?: string; "settlement/hold-ref"?: string; "settlement/rail"?: "external-invoice" | "host-ledger" | "manual-transfer" | "none"; "settlement/ref"?: string; "settlement/transfer-refs"?: Array<string> } }
  namespace corpus { type Reviewed = { dropped: Array<Api.finding.Finding>; findings: Array<Api.finding.Finding>; incomplete?: Array<string>; left_out?: Array<Api.corpus.Omission>; more_left_out?: number } }
  namespace corpus { type Snapshot = { allowed?: Array<string>; base?: string; branch?: string; dir: string; head?: string; left_out?: Array<Api.corpus.Omission>; names?: Array<string>; since?: string; tree: string; under?: string } }
  namespace corpus { type Speaker = { agent: string; node: string; participant: string; provider: string; sample?: number } }
  namespace corpus { type Spent = { calls: number; cost_micros: number; tokens: number; uncounted?: boolean; unpriced?: boolean } }
  namespace corpus { type Terminal = { generation: string; impact: "research" | "experimental" | "test" | "production" | "critical"; interface: string; name: string } }
  namespace corpus { type TestRun = { exit?: number; output?: string; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; why?: string } }
  namespace corpus { type Tests = { command: string; dir?: string; disk_mb?: number; env?: Array<string>; memory_mb?: number; read?: Array<string>; timeout_ms?: number; unconfined?: boolean } }
  namespace doctor { type Finding = { check: string; code?: string; layer: string; message: string; next?: string; query?: string; verdict: "ok" | "note" | "fail" } }
  namespace doctor { type Refusals = { dials: Array<Api.refusal.Count>; hosted_relay: Array<Api.refusal.Count>; link: Array<Api.refusal.Count>; rooms: Array<Api.refusal.Count> } }
  namespace doctor { type Report = { checks: Array<Api.doctor.Finding>; error?: Api.refusal.Refusal; ok: boolean } }
  namespace eval { type Gain = { difference: number; high: number; low: number; over: string } }
  namespace eval { type Member = { accuracy: number; agent: string; calls: number; cost_micros: number; failed: number; failure?: string; high: number; low: number; right: number; tokens: number; unclear: number; uncounted?: boolean; unpriced?: boolean } }
  namespace eval { type Plan = { calls: number; chair?: string; cost_micros: number; done: number; lent: Array<string>; members: Array<string>; method: string; questions: number; tokens: number; unpriced: Array<string> } }
  namespace eval { type Progress = { done: number; of: number; report?: Api.eval.Report; spent: Api.corpus.Spent; waiting?: boolean } }
  namespace eval { type Report = { best: Array<string>; best_right: number; chair?: string; finished: string; gain: Api.eval.Gain; id: string; judge?: string; members: Array<Api.eval.Member>; method: string; name?: string; panel: Api.eval.Result; questions: number; spent: Api.corpus.Spent } }
  namespace eval { type Request = { chair?: string; fresh?: boolean; judge?: string; max_price?: number | null; method?: string; name?: string; questions: string; with: Array<string> } }
  namespace eval { type Result = { accuracy: number; calls: number; cost_micros: number; failed: number; failure?: string; high: number; low: number; right: number; tokens: number; unclear: number; uncounted?: boolean; unpriced?: boolean } }
  namespace eval { type Upload = { digest: string; questions: number } }
  namespace federation { type Departure = { confirmed: boolean; federation: string; left: string } }
  namespace federation { type DirectoryStatus = { error?: Api.refusal.Refusal; name: string; node: string; trust: string } }
  namespace federation { type Invitation = { expires: string; loopback: boolean; ticket: string } }
  namespace federation { type InviteRequest = { replace?: string } }
  namespace federation { type JoinRequest = { name?: string; ticket: string } }
  namespace federation { type Keeping = { conflicts: Array<string>; keepers: Array<string>; pending: Array<Api.federation.Pending>; threshold: number } }
  namespace federation { type Peer = { mismatch?: Api.refusal.Refusal; name: string; node: string; passport_expires: string; path: string; root: boolean; version?: string } }
  namespace federation { type Pending = { approved: Array<string>; change: "add" | "remove" | "directory"; name: string; summary: string; waiting: Array<string> } }
  namespace federation { type RelayStatus = { connected: boolean; error?: Api.refusal.Refusal; host?: string; url: string } }
  namespace federation { type Revoked = { name: string; node: string; unconfirmed: Array<string>; unconfirmed_relays: Array<string> } }
  namespace finding { type Check = { by: string; reason?: string } }
  namespace finding { type Code = { after: Array<string>; before: Array<string>; lines: Array<string>; repeated?: boolean } }
  namespace finding { type Finding = { again?: boolean; also?: Array<Api.finding.Wording>; body: string; check?: Api.finding.Check; code?: Api.finding.Code; end_line: number; file: string; id: string; line: number; raised_by: Array<string>; removed?: boolean; severity: "low" | "medium" | "high"; status: "confirmed" | "unchecked" | "refuted" | "unanchored" | "dismissed"; title: string } }
  namespace finding { type Wording = { body: string; by: string; title: string } }
  namespace gateway { type Change = { off?: boolean; rotate?: boolean } }
  namespace gateway { type Model = { name: string; own?: boolean } }
  namespace gateway { type Status = { key: string; models: Array<Api.gateway.Model>; on: boolean; problem?: string; url: string } }
  namespace guardian { type Change = { classifier?: string | null; model?: string | null } }
  namespace guardian { type Models = { classifier: string; model: string } }
  namespace inquirium { type Config = { adapter?: string; command?: string; context?: number; credential?: string; dir?: string; effort?: string; env?: Array<string>; fast?: boolean; key_env?: string; model?: string; notes?: string; runtime?: string; session?: string; tools?: Api.inquirium.Tools; url?: string } }
  namespace inquirium { type Tools = { allow?: Array<string>; approval?: "manual" | "auto-review" | "full"; folder?: string; read_only?: Array<string>; unconfined?: boolean } }
  namespace mailbox { type Aside = { bccs: Array<Api.mailbox.Entry>; queued: Array<Api.mailbox.Entry>; unposted?: Array<Api.mailbox.Entry> } }
  namespace mailbox { type Attachment = { digest: string; name: string; size: number } }
  namespace mailbox { type Entry = { answers?: Api.mailbox.Quote; attachments?: Array<Api.mailbox.Attachment>; bcc?: Array<string>; cc?: Array<string>; event?: string; from: string; hops?: number; message: string; private?: boolean; queued?: boolean; reply_to?: string; retracted?: boolean; sent: string; seq: number; text: string; to?: Array<string>; unposted?: boolean } }
  namespace mailbox { type Item = { agent?: string; answers?: Api.mailbox.Quote; attachments?: Array<Api.mailbox.Attachment>; attempt: number; bcc?: Array<string>; cc?: Array<string>; code?: string; cursor: number; event?: string; from: string; hops?: number; item: string; message: string; private?: boolean; queued?: boolean; reason?: string; reply_to?: string; retracted?: boolean; role: "to" | "cc" | "bcc"; room: string; room_id: string; sender_node: string; sent: string; seq: number; state: string; text: string; to?: Array<string>; unposted?: boolean } }
  namespace mailbox { type Letter = { allow_secrets?: Array<string>; as?: string; attachments?: Array<Api.mailbox.Attachment>; bcc?: Array<string>; cc?: Array<string>; idempotency_key?: string; reply_to?: string; text: string; to?: Array<string> } }
  namespace mailbox { type Member = { agent: boolean; display?: string; enabled: boolean; invited?: boolean; name: string; node: string; participant: string; tags?: Array<string> } }
  namespace mailbox { type NewRoom = { hops?: number | null; on?: string; responder?: string | null; room: string } }
  namespace mailbox { type Page = { cuts?: Array<number>; entries: Array<Api.mailbox.Entry>; next: number } }
  namespace mailbox { type Quote = { from: string; text: string } }
  namespace mailbox { type Receipt = { code?: string; member: string; reason: string; state: "pending" | "claimed" | "delivered" | "failed" | "dropped" | "blocked"; updated: string } }
  namespace mailbox { type Retraction = { beyond: string; message: string; read_by: Array<string> } }
  namespace mailbox { type Room = { adoptable?: boolean; channel?: string; epoch: number; hops: number; host: string; id: string; last: number; manages?: boolean; members: Array<string>; moving_to?: string; notice?: string; read_only?: boolean; relay: string; responder?: string; room: string; roster: Array<Api.mailbox.Member>; standby?: string; standby_asked?: string; trouble?: string; unread: number; waiting?: boolean; yet_to_follow?: Array<string> } }
  namespace mailbox { type Sent = { attachments?: Array<Api.attachment.Report>; message: string; receipts: Array<Api.mailbox.Receipt> } }
  namespace mailbox { type Settings = { hops?: number | null; responder?: string | null } }
  namespace patch { type Applied = { added: number; agent: string; allowed?: Array<string>; applied?: string; changed: Array<string>; changes_tests?: Array<string>; created: string; digest?: string; exit?: number; files: Array<string>; id: string; merged: Array<string>; original_tests?: "passed" | "failed" | "timed-out" | "not-run"; output?: string; query?: string; removed: number; replaced?: { [name: string]: number }; repository: string; summary?: string; task: string; test?: Api.corpus.Tests; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; unfinished?: boolean; why?: string } }
  namespace patch { type Kept = { added: number; agent: string; allowed?: Array<string>; applied?: string; changes_tests?: Array<string>; created: string; digest?: string; exit?: number; files: Array<string>; id: string; original_tests?: "passed" | "failed" | "timed-out" | "not-run"; output?: string; query?: string; removed: number; replaced?: { [name: string]: number }; repository: string; summary?: string; task: string; test?: Api.corpus.Tests; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; unfinished?: boolean; why?: string } }
  namespace patch { type Retest = { tests?: Api.corpus.Tests; unconfined?: boolean } }
  namespace probe { type Absence = { error: Api.refusal.Refusal; name: string } }
  namespace probe { type Event = { flowing?: string; result?: Api.probe.Failover } }
  namespace probe { type Failover = { absent: Array<Api.probe.Absence>; duplicated: number; epochs: number; from: string; gap_ms: number; lost: number; members: Array<string>; sent: number; to: string } }
  namespace probe { type Peer = { error?: Api.refusal.Refusal; host?: number; name: string; node: string; path: string; rtt_ms?: number } }
  namespace probe { type Plan = { move?: boolean } }
  namespace probe { type Relay = { error?: Api.refusal.Refusal; member?: string; rtt_ms?: number; url: string } }
  namespace probe { type Survey = { federation_test: boolean; hosts: number; peers: Array<Api.probe.Peer>; relays: Array<Api.probe.Relay> } }
  namespace profile { type Listing = { isolation: "none" | "landlock" | "seatbelt"; profiles: Array<Api.profile.Profile> } }
  namespace profile { type Profile = { agent: string; arg_prefixes?: Array<string>; command?: Array<string>; env?: Array<string>; max_bytes?: number; name: string; read_only?: Array<string>; roots: Array<string>; timeout_ms?: number; unconfined?: boolean } }
  namespace record { type Cause = { "causation/refs": Array<string>; "classification/ref"?: string; "context/id": string; "correlation/id": string; "created/at": string; "diagnostic/idempotency-digest"?: string; "operation/id": string; "origin/actor-ref": string; "parent/operation-id"?: string; schema: "causal-context.v1"; "schema/v": 1 } }
  namespace record { type Classification = { bound_subjects: Api.record.Subjects; declassify_trail: Array<Api.record.Declassification>; effective_tier: "Public" | "Community" | "Personal"; provenance: Api.record.Origin; quarantine?: Api.record.Quarantine; schema: "classification.v1"; source_tier: "Public" | "Community" | "Personal" } }
  namespace record { type Context = { "context/summary"?: string; "impact/class": "research" | "experimental" | "test" | "production" | "critical"; schema: "sensorium-operational-context.v1"; "schema/v": 1 } }
  namespace record { type Declassification = { caller: Api.record.Declassifier; correlation_id: string; evidence_ref?: string; expires_at?: string; fact_id: string; from: "Public" | "Community" | "Personal"; issued_at: string; mode: Api.record.Duration; rationale: string; revocation_anchor?: string; surface: "agora" | "whisper" | "inac" | "export" | "bus" | "interface"; to: "Public" | "Community" | "Personal"; topic_class: string } }
  namespace record { type Declassifier = { passport_ref: string; role: "A0" | "A1" | "A2" } }
  namespace record { type Descriptor = { "access/modes": Array<"read" | "subscribe">; "classification/max-tier": "Public" | "Community" | "Personal"; "classification/topic-class": string; "delivery/semantics": "latest-state" | "ordered-events"; "expires/at": string; "interface/id": string; "interface/kind": "observation"; "interface/name": string; limits: Api.record.FeedLimits; "operational/context": Api.record.Context; "output/schema-ref": string; "overflow/policy": "coalesce-latest" | "emit-gap" | "close-subscription"; "published/at": string; "publisher/node-ref": string; "redaction/profile-ref"?: string; schema: "sensorium-interface-descriptor.v1"; "schema/v": 1; "source/generation-ref": string; "supersedes/interface-id"?: string } }
  namespace record { type Duration = { consumed_at?: string; kind: "one-shot" | "persistent-for-topic-class"; ttl_seconds?: number } }
  namespace record { type FeedLimits = { "batch/max-bytes": number; "batch/max-frames": number; "frame/max-bytes": number; "lease/max-seconds": number; "replay/max-frames"?: number; "replay/max-seconds"?: number } }
  namespace record { type Origin = { kind: "local-space" | "ingress" | "derived"; parents?: Array<Api.record.Origin>; peer_ref?: string; space?: "Personal" | "Community" | "Public" | "Crisis"; surface?: "federation" | "inac" | "import" | "operator-stamp" } }
  namespace record { type Projection = { count: number; redacted_refs?: Array<Api.record.Redacted>; subject_set_hash: string } }
  namespace record { type Quarantine = { entered_at: string; peer_ref?: string; reason: "no-label-at-ingress" | "unknown-provenance" | "schema-older-than-v-with-classification" | "operator-hold" } }
  namespace record { type Receipt = { "accepted/at": string; "accepted/sequence"?: number; "caller/ref": string; "causal/context": Api.record.Cause; classification: Api.record.Classification; "completed/at": string; "evidence/class": "host-admission" | "provider-ack" | "operation-status" | "state-readback" | "none"; "evidence/ref"?: string; "grant/id": string; "input/schema-ref": string; "interface/id": string; "lease/epoch"?: number; "lease/id"?: string; "method/name": string; "operation/id": string; "operational/context": Api.record.Context; outcome: "applied" | "refused" | "failed" | "unknown"; "payload/digest": string; reason?: string; schema: "sensorium-interface-invoke-receipt.v1"; "schema/v": 1; "source/generation-ref": string } }
  namespace record { type Redacted = { kind: "person" | "nym" | "group" | "institution" | "role"; role_hint?: string } }
  namespace record { type Status = { "health/reason"?: string; "health/status": "ready" | "degraded"; "interface/id": string; "lifecycle/status": "published" | "suspended" | "withdrawn" | "expired"; "replacement/interface-id"?: string; schema: "sensorium-interface-status.v1"; "schema/v": 1; "status/at": string } }
  namespace record { type Subject = { id: string; kind: "person" | "nym" | "group" | "institution" | "role" } }
  namespace record { type Subjects = { personal_or_community?: Array<Api.record.Subject>; public_projection?: Api.record.Projection } }
  namespace recovery { type Awaited = { error?: Api.refusal.Refusal; name: string } }
  namespace recovery { type Finding = { room: string; witness: string } }
  namespace recovery { type Status = { backup: string; checking?: boolean; found?: Api.recovery.Finding; heard: Array<string>; obstacle: "peers-away" | "too-few-witnesses"; waiting: Array<Api.recovery.Awaited> } }
  namespace refusal { type Body = { error: Api.refusal.Refusal } }
  namespace refusal { type Count = { code: string; count: number; layer: string } }
  namespace refusal { type Refusal = { code: string; field?: string; layer: string; message: string; next: string; problem?: string; retry_after_ms?: number } }
  namespace repo { type Change = { files: Array<Api.repo.ChangedFile>; guide?: Api.repo.Guide; messages?: string } }
  namespace repo { type ChangedFile = { from?: string; hunks: Array<Api.repo.Hunk>; note?: string; path: string; status: "added" | "modified" | "renamed" | "deleted" } }
  namespace repo { type Guide = { name: string; text: string } }
  namespace repo { type Hunk = { lines: Array<string>; new: number; old: number } }
  namespace review { type Decision = { verdict: "open" | "accepted" | "dismissed"; why?: string } }
  namespace review { type Known = { again?: boolean; also?: Array<Api.finding.Wording>; body: string; branch?: string; check?: Api.finding.Check; code?: Api.finding.Code; end_line: number; file: string; id: string; line: number; open?: boolean; query: string; raised_by: Array<string>; raisers: Array<Api.corpus.Speaker>; removed?: boolean; repository: string; severity: "low" | "medium" | "high"; status: "confirmed" | "unchecked" | "refuted" | "unanchored" | "dismissed"; title: string; verdict: "open" | "accepted" | "dismissed"; why?: string } }
  namespace role { type Binding = { agent?: string; effort?: string; fast?: boolean; max_price?: number; model?: string; node?: string; offer?: string } }
  namespace role { type Choice = { binding: Api.role.Binding; can_fast: boolean; classifier?: boolean; efforts: Array<string>; price?: number; runtime?: string } }
  namespace role { type Definition = { description: string; name: string } }
  namespace role { type Role = { binding?: Api.role.Binding; default?: string; description: string; kind: "profile" | "custom" | "system"; name: string; trouble?: string } }
  namespace role { type Roster = { roles: Array<Api.role.Role>; sets: Array<Api.role.Set> } }
  namespace role { type Set = { current: boolean; name: string } }
  namespace round { type Attachment = { digest: string; name: string; size: number } }
  namespace round { type Available = { agent: string; lender?: string; name: string; own?: boolean; price: number; quotes?: boolean } }
  namespace round { type BidView = { agent: string; bid_id?: string; code?: string; name: string; own?: boolean; price: number; provider: string; reason?: string; state: string } }
  namespace round { type Comparison = { agreed: Array<string>; contradictions: Array<string>; gaps: Array<string> } }
  namespace round { type Consent = { agent: string; given: string; id: string; node: string; place: string } }
  namespace round { type DutyView = { digest?: string; guidance: string; overlay_id: string; overlay_status: "proposed" | "accepted" | "declined"; phase: string; sent: boolean; text?: string; turn: number } }
  namespace round { type FindingView = { again?: boolean; also?: Array<Api.finding.Wording>; body: string; check?: Api.finding.Check; code?: Api.finding.Code; end_line: number; file: string; id: string; line: number; raised_by: Array<string>; removed?: boolean; severity: "low" | "medium" | "high"; status: "confirmed" | "unchecked" | "refuted" | "unanchored" | "dismissed"; title: string; verdict?: "open" | "accepted" | "dismissed"; why?: string } }
  namespace round { type FixView = { baseline?: Api.corpus.TestRun; chosen?: string; command: string; patches: Array<Api.round.PatchView>; unconfined?: boolean; withheld: Array<string> } }
  namespace round { type Fixing = { finding?: string; tests: Api.corpus.Tests } }
  namespace round { type InviteView = { agent: string; assignment_id?: string; ended: boolean; invite_id: string; joined: boolean; out?: Api.corpus.Absence; query: string; question: string; ready: boolean; requester: string; role?: "implementer" | "reviewer" | "adversarial-critic" | "summarizer"; role_status?: "proposed" | "accepted" | "declined"; room: string; transcript: boolean; turns: Array<Api.round.DutyView> } }
  namespace round { type Ledger = { earned: number; entries: Array<Api.round.LedgerEntry>; paid: number } }
  namespace round { type LedgerEntry = { contract: string; created: string; payee: string; payer: string; price: number; query: string; reason?: string; receipt?: Api.corpus.Receipt; state: string } }
  namespace round { type OverlayProposal = { assignment_id: string; kind: "task-guidance" | "review-criteria" | "adversarial-check" | "summary-criteria"; phase?: string; text: string } }
  namespace round { type PanelistView = { agent: string; alias?: string; assignment_id?: string; away?: boolean; invite_id?: string; name: string; outcome: string; participant: string; price: number; provider: string; ready: boolean; reason?: string; role?: "implementer" | "reviewer" | "adversarial-critic" | "summarizer"; role_status?: "proposed" | "accepted" | "declined"; settlement?: string; spent: Api.corpus.Spent; turns: number } }
  namespace round { type PatchView = { added: number; agent: string; applied?: boolean; changes_tests?: Array<string>; digest?: string; dropped?: boolean; exit?: number; files: Array<string>; id: string; original_tests?: "passed" | "failed" | "timed-out" | "not-run"; output?: string; removed: number; summary?: string; tests: "passed" | "failed" | "timed-out" | "not-run"; took_ms?: number; unfinished?: boolean; why?: string } }
  namespace round { type Pool = { chair: Api.round.Available; panelists: Array<Api.round.Available> } }
  namespace round { type Record = { record: { [name: string]: unknown }; schema: string } }
  namespace round { type Remark = { drafted?: boolean; text: string } }
  namespace round { type Request = { allow_secrets?: Array<string>; attachments?: Array<Api.round.Attachment>; bid_window_ms?: number; chair?: string; choices?: Array<string>; continue?: string; drive?: boolean; fix?: Api.round.Fixing; idempotency_key: string; max_price?: number | null; method?: string; min_price?: number; panel?: number; prices?: { [name: string]: number }; question?: string; quorum?: number; repo?: string; review?: Api.round.Reviewing; terminal?: string; timeout_ms?: number; topic?: string; transcript?: boolean; verbatim?: boolean; with?: Array<string>; yes?: boolean } }
  namespace round { type ReviewView = { amended?: boolean; caveats: Array<string>; dropped: Array<Api.round.FindingView>; fail_on?: "low" | "medium" | "high"; failing: number; files: Array<string>; findings: Array<Api.round.FindingView>; fixed: Array<Api.finding.Finding>; incomplete: Array<string>; unraised: Array<Api.finding.Finding> } }
  namespace round { type Reviewing = { fail_on?: "low" | "medium" | "high"; index?: string; range?: string; staged?: boolean } }
  namespace round { type RoleProposal = { participant: string; role: "implementer" | "reviewer" | "adversarial-critic" | "summarizer" } }
  namespace round { type Selection = { confirm?: boolean; consent?: Array<string> } }
  namespace round { type Sharing = { allow_secrets?: Array<string>; idempotency_key?: string; room: string } }
  namespace round { type Skipped = { agent: string; provider: string; reason: string } }
  namespace round { type Summary = { created: string; query: string; question: string; state: string; topic: string } }
  namespace round { type TurnView = { choice?: string; digest?: string; due?: string; overlay_id: string; overlay_status: "proposed" | "accepted" | "declined"; phase: string; speaker: string; standing: "working" | "in-review" | "away" | "missed" | "here" | "fetching" | "gone" | "not-kept"; text?: string; turn: number } }
  namespace round { type View = { accepted?: boolean; agreement?: Api.corpus.Agreement; answer: string; attachments: Array<Api.attachment.Report>; bids: Array<Api.round.BidView>; calls: number; chair: string; chair_quotes?: boolean; chair_spent: Api.corpus.Spent; choice?: string; choices?: Array<string>; comparison?: Api.round.Comparison; confirm?: Array<string>; created: string; digest?: string; epoch?: number; failure?: Api.refusal.Refusal; fix?: Api.round.FixView; inbox?: string; method: string; panel: Array<Api.round.PanelistView>; phase?: string; phases: Array<Api.corpus.Phase>; published?: boolean; query: string; question: string; reads: Array<Api.corpus.Read>; relay?: string; remarks?: Array<Api.round.Remark>; review?: Api.round.ReviewView; revision?: number; room?: string; shared?: string; shown?: boolean; skipped: Array<Api.round.Skipped>; snapshot?: Api.corpus.Snapshot; spent: Api.corpus.Spent; state: string; terminal?: Api.corpus.Terminal; topic: string; transcript?: boolean; turns: Array<Api.round.TurnView>; unrevised?: Api.refusal.Refusal; unsupplied?: Array<string>; writing?: Array<Api.round.Writing> } }
  namespace round { type Writing = { progress?: string; speaker: string; text?: string; turn?: number; written?: number } }
  namespace score { type Score = { agent: string; dismissed: number; findings_accepted: number; findings_dismissed: number; published: number; questions: number; right: number; score: number } }
  namespace screen { type Cursor = { col: number; hidden?: boolean; row: number } }
  namespace screen { type Screen = { cols: number; cursor: Api.screen.Cursor; lines: Array<Array<Api.screen.Span>>; modes?: number; rows: number } }
  namespace screen { type Span = { s?: Api.screen.Style; t: string } }
  namespace screen { type Style = { a?: number; b?: number; f?: number } }
  namespace search { type Result = { at: string; from?: string; id: string; kind: "message" | "question" | "answer" | "finding"; query?: string; room?: string; room_id?: string; seq?: number; text: string } }
  namespace sensorium { type Feeds = { terminals: Array<Api.sensorium.Granted>; unanswered: Array<string> } }
  namespace sensorium { type Granted = { impact: "research" | "experimental" | "test" | "production" | "critical"; state: "live" | "paused" | "ended"; summary?: string; terminal: string } }
  namespace sensorium { type NewGrant = { control?: boolean; for_ms?: number; member: string; scrollback?: boolean } }
  namespace sensorium { type NewTerminal = { cols?: number; command: Array<string>; dir: string; env?: Array<string>; impact?: "research" | "experimental" | "test" | "production" | "critical"; isolate?: boolean; name: string; read_only?: Array<string>; room?: string; rows?: number; summary?: string } }
  namespace sensorium { type Sight = { captured: string; digest: string; ended?: boolean; generation: string; impact: string; interface: string; owner: string; room_id?: string; rows: Array<string>; screen: Api.screen.Screen; scrollback?: boolean; scrolled?: Array<string>; summary?: string; terminal: string; tier: "Public" | "Community" | "Personal" } }
  namespace sensorium { type Terminal = { descriptor: Api.record.Descriptor; exit?: number | null; generation: string; holder?: string; impact: string; interface: string; isolated: boolean; name: string; paused: boolean; room?: string; status: Api.record.Status; viewers: Array<Api.sensorium.Viewer>; withdrawn?: Api.sensorium.Withdrawal } }
  namespace sensorium { type Viewer = { control: boolean; expires: string; member: string; node: string; participant: string; room_id: string; scrollback?: boolean; watching: boolean } }
  namespace sensorium { type Withdrawal = { reason?: string; status: Api.record.Status } }
  namespace store { type Row = { expires?: number; key: string; value: string } }
  namespace store { type Space = { free_bytes: number; reserve_bytes: number; used_bytes: number } }
  namespace store { type Tally = { bytes: number; expiring_rows: number; rows: number; table: string } }
  namespace team { type Assignment = { allow_secrets?: Array<string>; attachments?: Array<Api.mailbox.Attachment>; dir?: string; idempotency_key: string; role: string; text: string } }
  namespace team { type Context = { used?: number; window?: number } }
  namespace team { type Line = { at: string; attachments?: Array<string>; delivery?: string; key?: string; kind: "input" | "reply" | "incoming" | "outgoing" | "notice" | "tool" | "patch"; peer?: string; seq: number; text: string } }
  namespace team { type Opening = { beside?: boolean; controller?: string; dir?: string; new?: boolean; team?: string } }
  namespace team { type Team = { dir?: string; room_id: string; team: string; threads: Array<Api.team.Thread>; unused?: boolean } }
  namespace team { type Thread = { agent: string; binding: Api.role.Binding; context?: Api.team.Context; handle: string; patch?: string; reason?: string; role?: string; spent?: Api.corpus.Spent; state: "running" | "done" | "failed" } }
  namespace team { type Update = { cursor: number; lines: Array<Api.team.Line>; live?: string; more?: boolean } }
  namespace team { type Words = { allow_secrets?: Array<string>; attachments?: Array<Api.mailbox.Attachment>; idempotency_key: string; text: string } }
  namespace toolbox { type Pass = { api: string; token: string } }
  namespace toolbox { type Spec = { description: string; name: string; schema: { [name: string]: unknown } } }
  namespace toolsearch { type Grant = { agent: string; approval?: "manual" | "auto-review" | "full"; command: Array<string>; dir?: string; env?: Array<string>; name: string } }
  namespace toolsearch { type Granted = { agent: string; approval?: "manual" | "auto-review" | "full"; command: Array<string>; dir?: string; env?: Array<string>; mode: string; name: string; tools: number; unusable: number } }
  namespace workbench { type View = { alternate?: boolean; bell?: boolean; cursor_shape?: number; screen: Api.screen.Screen; scrolled?: Array<Array<Api.screen.Span>> } }

  type Route =
    | { method: "GET"; path: ["", "v1", "agent-text"]; in: { agent?: string | number }; out: Api.agent.Live }
    | { method: "GET"; path: ["", "v1", "agents"]; in: { [name: string]: never }; out: Api.api.Agents }
    | { method: "PATCH"; path: ["", "v1", "agents"]; in: Api.agent.Change; out: Api.agent.Agent }
    | { method: "POST"; path: ["", "v1", "agents"]; in: Api.api.NewAgent; out: Api.agent.Agent }
    | { method: "DELETE"; path: ["", "v1", "agents", string]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "GET"; path: ["", "v1", "agents", string]; in: { [name: string]: never }; out: Api.agent.Report }
    | { method: "DELETE"; path: ["", "v1", "agents", string, "mcp", string]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "DELETE"; path: ["", "v1", "agents", string, "profiles", string]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "POST"; path: ["", "v1", "agents", string, "rebind"]; in: Api.agent.Rebinding; out: Api.api.Sessions }
    | { method: "POST"; path: ["", "v1", "agents", string, "relogin"]; in: { [name: string]: never }; out: Api.agent.Conformance }
    | { method: "POST"; path: ["", "v1", "agents", string, "resume"]; in: { [name: string]: never }; out: Api.agent.Agent }
    | { method: "POST"; path: ["", "v1", "agents", string, "stop"]; in: { [name: string]: never }; out: Api.agent.Agent }
    | { method: "POST"; path: ["", "v1", "agents", string, "suspend"]; in: { [name: string]: never }; out: Api.agent.Agent }
    | { method: "POST"; path: ["", "v1", "agents", string, "test"]; in: { [name: string]: never }; out: Api.agent.Conformance }
    | { method: "GET"; path: ["", "v1", "agents", string, "trace"]; in: { after?: string | number; before?: string | number; last?: string | number }; out: Api.api.Trace }
    | { method: "PUT"; path: ["", "v1", "attachments", string, "examine"]; in: Blob | ArrayBuffer; out: Api.attachment.Report }
    | { method: "DELETE"; path: ["", "v1", "binding-sets", string]; in: { [name: string]: never }; out: Api.role.Roster }
    | { method: "POST"; path: ["", "v1", "binding-sets", string]; in: { [name: string]: never }; out: Api.role.Roster }
    | { method: "POST"; path: ["", "v1", "binding-sets", string, "apply"]; in: { [name: string]: never }; out: Api.role.Roster }
    | { method: "POST"; path: ["", "v1", "budget-renewal"]; in: Api.agent.Renewal; out: Api.api.Renewed }
    | { method: "GET"; path: ["", "v1", "catalog", "offers"]; in: { topic?: string | number }; out: Api.api.Offers }
    | { method: "POST"; path: ["", "v1", "catalog", "offers"]; in: Api.api.NewOffer; out: Api.catalog.Listing }
    | { method: "DELETE"; path: ["", "v1", "catalog", "offers", string]; in: { topic?: string | number }; out: Api.api.Withdrawal }
    | { method: "GET"; path: ["", "v1", "catalog", "own-offers"]; in: { [name: string]: never }; out: Api.api.OwnOffers }
    | { method: "GET"; path: ["", "v1", "catalog", "topics"]; in: { [name: string]: never }; out: Api.api.Topics }
    | { method: "POST"; path: ["", "v1", "catalog", "topics"]; in: Api.catalog.NewTopic; out: Api.api.Topics }
    | { method: "GET"; path: ["", "v1", "consents"]; in: { [name: string]: never }; out: Api.api.Consents }
    | { method: "DELETE"; path: ["", "v1", "consents", string]; in: { [name: string]: never }; out: Api.round.Consent }
    | { method: "POST"; path: ["", "v1", "console", "logins"]; in: { [name: string]: never }; out: Api.console.Login }
    | { method: "POST"; path: ["", "v1", "console", "markdown"]; in: Api.api.Texts; out: Api.api.Layouts }
    | { method: "POST"; path: ["", "v1", "corpus", "ask"]; in: Api.round.Request; out: Api.round.View }
    | { method: "GET"; path: ["", "v1", "corpus", "ledger"]; in: { [name: string]: never }; out: Api.round.Ledger }
    | { method: "GET"; path: ["", "v1", "corpus", "panelists"]; in: { [name: string]: never }; out: Api.round.Pool }
    | { method: "POST"; path: ["", "v1", "corpus", "queries"]; in: Api.round.Request; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "queries", "dispatch"]; in: Api.api.QueryRef; out: Api.round.View }
    | { method: "GET"; path: ["", "v1", "corpus", "room-invites"]; in: { [name: string]: never }; out: Api.api.Invites }
    | { method: "POST"; path: ["", "v1", "corpus", "room-invites", string, "join"]; in: { [name: string]: never }; out: Api.round.InviteView }
    | { method: "POST"; path: ["", "v1", "corpus", "room-invites", string, "messages"]; in: Api.api.TurnRef; out: Api.round.InviteView }
    | { method: "POST"; path: ["", "v1", "corpus", "room-invites", string, "ready"]; in: { [name: string]: never }; out: Api.round.InviteView }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds"]; in: { [name: string]: never }; out: Api.api.Rounds }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds", string]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "agent-drafts"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "agent-drafts", "accept"]; in: Api.api.DraftRef; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "agent-drafts", "publish"]; in: Api.api.DraftRef; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "agent-drafts", "shown"]; in: Api.api.DraftRef; out: Api.round.View }
    | { method: "PUT"; path: ["", "v1", "corpus", "rounds", string, "attachments"]; in: Blob | ArrayBuffer; out: Api.round.View }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds", string, "bundle"]; in: { [name: string]: never }; out: unknown }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "cancel"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds", string, "change"]; in: { [name: string]: never }; out: Api.repo.Change }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "instruction-overlays"]; in: Api.round.OverlayProposal; out: Api.corpus.Overlay }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "instruction-overlays", string, "decide"]; in: Api.api.Decision; out: Api.corpus.Overlay }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds", string, "records"]; in: { [name: string]: never }; out: Api.api.Records }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "remarks"]; in: Api.api.RemarkText; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "role-assignments"]; in: Api.round.RoleProposal; out: Api.corpus.Assignment }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "role-assignments", string, "decide"]; in: Api.api.Decision; out: Api.corpus.Assignment }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "room"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "room", "invites"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "room", "relay", "activate"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "satisfy"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "select"]; in: Api.round.Selection; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "settle"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "share"]; in: Api.round.Sharing; out: Api.mailbox.Sent }
    | { method: "POST"; path: ["", "v1", "corpus", "rounds", string, "terminal", "grants"]; in: { [name: string]: never }; out: Api.round.View }
    | { method: "GET"; path: ["", "v1", "corpus", "rounds", string, "transcript"]; in: { [name: string]: never }; out: unknown }
    | { method: "POST"; path: ["", "v1", "corpus", "verify"]; in: Blob | ArrayBuffer; out: Api.bundle.Report }
    | { method: "POST"; path: ["", "v1", "corpus", "verify", string]; in: Blob | ArrayBuffer; out: Api.bundle.Report }
    | { method: "GET"; path: ["", "v1", "credentials"]; in: { [name: string]: never }; out: Api.api.Credentials }
    | { method: "DELETE"; path: ["", "v1", "credentials", string]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "POST"; path: ["", "v1", "credentials", string]; in: Api.api.Credential; out: Api.api.None }
    | { method: "GET"; path: ["", "v1", "default-chair"]; in: { [name: string]: never }; out: Api.agent.Chairing }
    | { method: "POST"; path: ["", "v1", "default-chair"]; in: Api.api.DefaultChair; out: Api.api.DefaultChair }
    | { method: "GET"; path: ["", "v1", "doctor"]; in: { query?: string | number; term?: string | number; topic?: string | number }; out: Api.doctor.Report }
    | { method: "GET"; path: ["", "v1", "doctor", "loss"]; in: { [name: string]: never }; out: Api.doctor.Report }
    | { method: "POST"; path: ["", "v1", "drills", "federation"]; in: { [name: string]: never }; out: Api.probe.Survey }
    | { method: "POST"; path: ["", "v1", "drills", "relay-failover"]; in: Api.probe.Plan; out: Api.probe.Event }
    | { method: "GET"; path: ["", "v1", "evals"]; in: { [name: string]: never }; out: Api.api.Evals }
    | { method: "POST"; path: ["", "v1", "evals"]; in: Api.eval.Request; out: Api.eval.Progress }
    | { method: "POST"; path: ["", "v1", "evals", "plan"]; in: Api.eval.Request; out: Api.eval.Plan }
    | { method: "PUT"; path: ["", "v1", "evals", "questions"]; in: Blob | ArrayBuffer; out: Api.eval.Upload }
    | { method: "GET"; path: ["", "v1", "events"]; in: { cursor?: string | number; topics: string | number; wait_ms?: string | number }; out: Api.broker.Batch }
    | { method: "POST"; path: ["", "v1", "federation", "directories"]; in: Api.api.MemberName; out: Api.api.Directories }
    | { method: "POST"; path: ["", "v1", "federation", "join"]; in: Api.federation.JoinRequest; out: Api.api.Status }
    | { method: "GET"; path: ["", "v1", "federation", "keepers"]; in: { [name: string]: never }; out: Api.federation.Keeping }
    | { method: "POST"; path: ["", "v1", "federation", "keepers"]; in: Api.api.MemberName; out: Api.federation.Keeping }
    | { method: "DELETE"; path: ["", "v1", "federation", "keepers", string]; in: { [name: string]: never }; out: Api.federation.Keeping }
    | { method: "POST"; path: ["", "v1", "federation", "leave"]; in: { [name: string]: never }; out: Api.federation.Departure }
    | { method: "GET"; path: ["", "v1", "federation", "map"]; in: { [name: string]: never }; out: Api.api.Map }
    | { method: "GET"; path: ["", "v1", "federation", "members"]; in: { [name: string]: never }; out: Api.api.Members }
    | { method: "POST"; path: ["", "v1", "federation", "members", string, "ping"]; in: { [name: string]: never }; out: Api.api.Pong }
    | { method: "POST"; path: ["", "v1", "federation", "members", string, "revoke"]; in: { [name: string]: never }; out: Api.federation.Revoked }
    | { method: "DELETE"; path: ["", "v1", "federation", "relays"]; in: { url: string | number }; out: Api.api.Relays }
    | { method: "GET"; path: ["", "v1", "federation", "relays"]; in: { [name: string]: never }; out: Api.api.Relays }
    | { method: "POST"; path: ["", "v1", "federation", "relays"]; in: Api.api.RelayURL; out: Api.api.Relays }
    | { method: "POST"; path: ["", "v1", "federation", "tickets"]; in: Api.federation.InviteRequest; out: Api.federation.Invitation }
    | { method: "GET"; path: ["", "v1", "feeds"]; in: { [name: string]: never }; out: Api.sensorium.Feeds }
    | { method: "GET"; path: ["", "v1", "feeds", string, string]; in: { as?: string | number }; out: Api.sensorium.Sight }
    | { method: "DELETE"; path: ["", "v1", "feeds", string, string, "control"]; in: { lease: string | number; to?: string | number }; out: Api.api.None }
    | { method: "POST"; path: ["", "v1", "feeds", string, string, "control"]; in: Api.control.Claim; out: Api.control.Hold }
    | { method: "POST"; path: ["", "v1", "feeds", string, string, "input"]; in: Api.control.Input; out: Api.record.Receipt }
    | { method: "GET"; path: ["", "v1", "feeds", string, string, "scrollback"]; in: { [name: string]: never }; out: Api.sensorium.Sight }
    | { method: "GET"; path: ["", "v1", "feeds", string, string, "watch"]; in: { as?: string | number }; out: Api.api.FeedUpdate }
    | { method: "GET"; path: ["", "v1", "findings", "dismissed"]; in: { [name: string]: never }; out: Api.api.Dismissals }
    | { method: "POST"; path: ["", "v1", "findings", string, "verdict"]; in: Api.review.Decision; out: Api.review.Known }
    | { method: "GET"; path: ["", "v1", "gateway"]; in: { [name: string]: never }; out: Api.gateway.Status }
    | { method: "POST"; path: ["", "v1", "gateway"]; in: Api.gateway.Change; out: Api.gateway.Status }
    | { method: "GET"; path: ["", "v1", "guardian"]; in: { [name: string]: never }; out: Api.guardian.Models }
    | { method: "POST"; path: ["", "v1", "guardian"]; in: Api.guardian.Change; out: Api.guardian.Models }
    | { method: "GET"; path: ["", "v1", "inbox"]; in: { [name: string]: never }; out: Api.api.Inbox }
    | { method: "GET"; path: ["", "v1", "inbox", "news"]; in: { after?: string | number }; out: Api.approval.Notice }
    | { method: "POST"; path: ["", "v1", "inbox", "read"]; in: Api.approval.Reading; out: Api.api.None }
    | { method: "POST"; path: ["", "v1", "inbox", string, "approve"]; in: { [name: string]: never }; out: Api.approval.Decision }
    | { method: "POST"; path: ["", "v1", "inbox", string, "approve-reads"]; in: { [name: string]: never }; out: Api.approval.Decision }
    | { method: "POST"; path: ["", "v1", "inbox", string, "deny"]; in: { [name: string]: never }; out: Api.approval.Decision }
    | { method: "GET"; path: ["", "v1", "mail"]; in: { after?: string | number; as?: string | number; before?: string | number; last?: string | number }; out: Api.api.Mail }
    | { method: "POST"; path: ["", "v1", "mail", "drain"]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "GET"; path: ["", "v1", "mail", "receipts"]; in: { messages: string | number }; out: Api.api.ReceiptsByMessage }
    | { method: "POST"; path: ["", "v1", "mail", "wait"]; in: Api.api.MailWait; out: Api.api.Mail }
    | { method: "GET"; path: ["", "v1", "mail", string, "receipts"]; in: { [name: string]: never }; out: Api.api.Receipts }
    | { method: "POST"; path: ["", "v1", "mail", string, "retract"]; in: { [name: string]: never }; out: Api.mailbox.Retraction }
    | { method: "POST"; path: ["", "v1", "mail", string, "retry"]; in: { [name: string]: never }; out: Api.api.Receipts }
    | { method: "GET"; path: ["", "v1", "mcp", "grants"]; in: { [name: string]: never }; out: Api.api.ServerGrants }
    | { method: "POST"; path: ["", "v1", "mcp", "grants"]; in: Api.toolsearch.Grant; out: Api.toolsearch.Granted }
    | { method: "GET"; path: ["", "v1", "models"]; in: { [name: string]: never }; out: Api.api.Models }
    | { method: "GET"; path: ["", "v1", "openapi.json"]; in: { [name: string]: never }; out: unknown }
    | { method: "GET"; path: ["", "v1", "patches"]; in: { [name: string]: never }; out: Api.api.Patches }
    | { method: "DELETE"; path: ["", "v1", "patches", string]; in: { [name: string]: never }; out: Api.patch.Kept }
    | { method: "GET"; path: ["", "v1", "patches", string]; in: { [name: string]: never }; out: Api.api.ShownPatch }
    | { method: "POST"; path: ["", "v1", "patches", string, "apply"]; in: { [name: string]: never }; out: Api.patch.Applied }
    | { method: "GET"; path: ["", "v1", "patches", string, "diff"]; in: { [name: string]: never }; out: unknown }
    | { method: "POST"; path: ["", "v1", "patches", string, "test"]; in: Api.patch.Retest; out: Api.patch.Kept }
    | { method: "POST"; path: ["", "v1", "patches", string, "undo"]; in: { [name: string]: never }; out: Api.patch.Applied }
    | { method: "GET"; path: ["", "v1", "profiles"]; in: { [name: string]: never }; out: Api.profile.Listing }
    | { method: "POST"; path: ["", "v1", "profiles"]; in: Api.profile.Profile; out: Api.profile.Profile }
    | { method: "POST"; path: ["", "v1", "recovery"]; in: Api.api.Recovering; out: Api.api.Status }
    | { method: "GET"; path: ["", "v1", "roles"]; in: { [name: string]: never }; out: Api.role.Roster }
    | { method: "POST"; path: ["", "v1", "roles"]; in: Api.role.Definition; out: Api.role.Roster }
    | { method: "DELETE"; path: ["", "v1", "roles", string]; in: { [name: string]: never }; out: Api.role.Roster }
    | { method: "POST"; path: ["", "v1", "roles", string, "binding"]; in: Api.role.Binding; out: Api.role.Roster }
    | { method: "GET"; path: ["", "v1", "rooms"]; in: { [name: string]: never }; out: Api.api.Rooms }
    | { method: "POST"; path: ["", "v1", "rooms"]; in: Api.mailbox.NewRoom; out: Api.mailbox.Room }
    | { method: "DELETE"; path: ["", "v1", "rooms", string]; in: { [name: string]: never }; out: Api.mailbox.Room }
    | { method: "GET"; path: ["", "v1", "rooms", string]; in: { [name: string]: never }; out: Api.mailbox.Room }
    | { method: "POST"; path: ["", "v1", "rooms", string, "adopt"]; in: { [name: string]: never }; out: Api.mailbox.Room }
    | { method: "GET"; path: ["", "v1", "rooms", string, "aside"]; in: { [name: string]: never }; out: Api.mailbox.Aside }
    | { method: "PUT"; path: ["", "v1", "rooms", string, "attachments"]; in: Blob | ArrayBuffer; out: Api.mailbox.Attachment }
    | { method: "GET"; path: ["", "v1", "rooms", string, "attachments", string]; in: { [name: string]: never }; out: unknown }
    | { method: "DELETE"; path: ["", "v1", "rooms", string, "members"]; in: { name: string | number }; out: Api.mailbox.Room }
    | { method: "POST"; path: ["", "v1", "rooms", string, "members"]; in: Api.api.MemberName; out: Api.mailbox.Room }
    | { method: "GET"; path: ["", "v1", "rooms", string, "messages"]; in: { after?: string | number; before?: string | number; last?: string | number; wait_ms?: string | number }; out: Api.mailbox.Page }
    | { method: "POST"; path: ["", "v1", "rooms", string, "messages"]; in: Api.mailbox.Letter; out: Api.mailbox.Sent }
    | { method: "POST"; path: ["", "v1", "rooms", string, "move"]; in: { [name: string]: never }; out: Api.mailbox.Room }
    | { method: "POST"; path: ["", "v1", "rooms", string, "settings"]; in: Api.mailbox.Settings; out: Api.mailbox.Room }
    | { method: "DELETE"; path: ["", "v1", "rooms", string, "standby"]; in: { [name: string]: never }; out: Api.mailbox.Room }
    | { method: "POST"; path: ["", "v1", "rooms", string, "standby"]; in: Api.api.MemberName; out: Api.mailbox.Room }
    | { method: "POST"; path: ["", "v1", "rooms", string, "transfer"]; in: Api.api.MemberName; out: Api.mailbox.Room }
    | { method: "GET"; path: ["", "v1", "scores"]; in: { [name: string]: never }; out: Api.api.Scores }
    | { method: "GET"; path: ["", "v1", "search"]; in: { room?: string | number; since?: string | number; text: string | number }; out: Api.api.Results }
    | { method: "POST"; path: ["", "v1", "shutdown"]; in: { [name: string]: never }; out: Api.api.None }
    | { method: "GET"; path: ["", "v1", "status"]; in: { [name: string]: never }; out: Api.api.Status }
    | { method: "GET"; path: ["", "v1", "store"]; in: { [name: string]: never }; out: Api.api.StoreFormat }
    | { method: "POST"; path: ["", "v1", "store", "dump"]; in: Api.api.StoreFormat; out: Api.api.StoreRows }
    | { method: "GET"; path: ["", "v1", "teams"]; in: { [name: string]: never }; out: Api.api.Teams }
    | { method: "POST"; path: ["", "v1", "teams"]; in: Api.team.Opening; out: Api.team.Team }
    | { method: "GET"; path: ["", "v1", "teams", string]; in: { [name: string]: never }; out: Api.team.Team }
    | { method: "GET"; path: ["", "v1", "teams", string, "files"]; in: { [name: string]: never }; out: Api.api.TeamFiles }
    | { method: "POST"; path: ["", "v1", "teams", string, "model"]; in: Api.role.Binding; out: Api.api.None }
    | { method: "POST"; path: ["", "v1", "teams", string, "threads"]; in: Api.team.Assignment; out: Api.team.Thread }
    | { method: "POST"; path: ["", "v1", "teams", string, "threads", string, "input"]; in: Api.team.Words; out: Api.team.Line }
    | { method: "POST"; path: ["", "v1", "teams", string, "threads", string, "interrupt"]; in: { [name: string]: never }; out: Api.team.Thread }
    | { method: "GET"; path: ["", "v1", "teams", string, "threads", string, "watch"]; in: { after?: string | number }; out: Api.team.Update }
    | { method: "GET"; path: ["", "v1", "teams", string, "watch"]; in: { [name: string]: never }; out: Api.team.Team }
    | { method: "GET"; path: ["", "v1", "terminals"]; in: { [name: string]: never }; out: Api.api.Terminals }
    | { method: "POST"; path: ["", "v1", "terminals"]; in: Api.sensorium.NewTerminal; out: Api.sensorium.Terminal }
    | { method: "DELETE"; path: ["", "v1", "terminals", string]; in: { [name: string]: never }; out: Api.sensorium.Terminal }
    | { method: "GET"; path: ["", "v1", "terminals", string]; in: { [name: string]: never }; out: Api.sensorium.Terminal }
    | { method: "GET"; path: ["", "v1", "terminals", string, "attach"]; in: { [name: string]: never }; out: Api.api.ConsoleUpdate }
    | { method: "DELETE"; path: ["", "v1", "terminals", string, "grants"]; in: { name: string | number }; out: Api.sensorium.Terminal }
    | { method: "POST"; path: ["", "v1", "terminals", string, "grants"]; in: Api.sensorium.NewGrant; out: Api.sensorium.Terminal }
    | { method: "POST"; path: ["", "v1", "terminals", string, "impact"]; in: Api.api.NewImpact; out: Api.sensorium.Terminal }
    | { method: "POST"; path: ["", "v1", "terminals", string, "pause"]; in: { [name: string]: never }; out: Api.sensorium.Terminal }
    | { method: "POST"; path: ["", "v1", "terminals", string, "resume"]; in: { [name: string]: never }; out: Api.sensorium.Terminal }
    | { method: "POST"; path: ["", "v1", "tokens"]; in: Api.api.TokenScope; out: Api.toolbox.Pass }
    | { method: "GET"; path: ["", "v1", "tools"]; in: { [name: string]: never }; out: Api.api.Tools }
    | { method: "POST"; path: ["", "v1", "tools", string]; in: Api.api.ToolCall; out: Api.api.ToolResult }
    | { method: "POST"; path: ["", "v1", "tools", string, "watch"]; in: Api.api.ToolCall; out: Api.api.ToolResult }
    | { method: "GET"; path: ["", "v1", "usage"]; in: { [name: string]: never }; out: Api.api.Usage }
}
