package round

import (
	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

// An InviteView is a round as one of this node's agents takes part in it.
type InviteView struct {
	Invite     corpus.InviteID       `json:"invite_id"`
	Query      corpus.QueryID        `json:"query"`
	Room       attestation.RoomID    `json:"room"`
	Requester  string                `json:"requester"`
	Agent      string                `json:"agent"`
	Question   string                `json:"question"`
	Transcript bool                  `json:"transcript" doc:"The requester keeps the turns' text."`
	Joined     bool                  `json:"joined"`
	Ready      bool                  `json:"ready"`
	Assignment corpus.AssignmentID   `json:"assignment_id,omitzero"`
	Role       corpus.Role           `json:"role,omitzero"`
	RoleStatus corpus.ProposalStatus `json:"role_status,omitzero"`
	Turns      []DutyView            `json:"turns"`
	Out        *corpus.Absence       `json:"out,omitzero"`
	Ended      bool                  `json:"ended"`
}

// A DutyView is a turn that the agent was called for.
type DutyView struct {
	Turn          int                   `json:"turn"`
	Phase         corpus.PhaseName      `json:"phase"`
	Overlay       corpus.OverlayID      `json:"overlay_id"`
	OverlayStatus corpus.ProposalStatus `json:"overlay_status"`
	Guidance      string                `json:"guidance"`
	Digest        attestation.Digest    `json:"digest,omitzero" doc:"Set once the agent has proposed its turn."`
	Text          string                `json:"text,omitzero"`
	Sent          bool                  `json:"sent"`
}

func (s *Provider) inviteView(e *corpus.Engagement) InviteView {
	v := InviteView{
		Invite: e.Invite.Value.ID, Query: e.Query.ID, Room: e.Room(), Requester: e.Requester, Agent: e.Agent,
		Question: e.Query.Asked(), Transcript: e.Query.Extensions.Transcript, Joined: e.Joined, Ready: e.Ready,
		Assignment: e.Assignment.ID, Role: e.Assignment.Role, RoleStatus: e.Assignment.Status, Out: e.Out, Ended: e.Ended,
	}
	for _, duty := range e.Duties {
		text, _ := s.memory.get(e.Query.ID, duty.Content)
		o := duty.Overlay
		v.Turns = append(v.Turns, DutyView{o.Turn, duty.Phase, o.ID, o.Status, o.Text, duty.Content, string(text), !duty.Digest.IsZero()})
	}
	return v
}

// InviteView returns the engagement that an invite began.
func (s *Provider) InviteView(id corpus.InviteID) (InviteView, error) {
	e, err := s.invitedTo(id)
	if err != nil {
		return InviteView{}, err
	}
	return s.inviteView(e), nil
}

// Invites returns the rounds that this node's agents are in.
func (s *Provider) Invites() ([]InviteView, error) {
	var views []InviteView
	err := s.db.View(func(tx *store.Tx) error {
		return openEngagements.Scan(tx, store.Range[engagementKey]{}, func(key engagementKey, _ attestation.NodeID) (bool, error) {
			e, err := loadEngagement(tx, key)
			if err == nil {
				views = append(views, s.inviteView(e))
			}
			return true, err
		})
	})
	return views, err
}
