package acp

import (
	"context"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
)

// Names that agents give their modes, best first, in lower case and letters only.
var (
	// inertModes do the least, for an agent without tools.
	inertModes = []string{"chat", "readonly", "plan", "ask", "manual", "approve", "default"}
	// askingModes ask before they act, for an agent with tools.
	askingModes = []string{"manual", "approve", "default", "ask", "readonly"}

	unaskingMode = regexp.MustCompile(`auto|yolo|bypass|full|accept|danger|skip`)
	notLetter    = regexp.MustCompile(`[^a-z]`)
)

func plain(name string) string { return notLetter.ReplaceAllString(strings.ToLower(name), "") }

// chooseMode picks the mode to work in, or none to stay in the current one.
func chooseMode(a adapter, tools bool, current string, offered []string) (string, error) {
	if a.mode != "" {
		if !slices.Contains(offered, a.mode) {
			return "", inquirium.Fail(inquirium.Misconfigured, "%s does not offer its mode %q, so it would act without asking", a.program, a.mode)
		}
		return a.mode, nil
	}
	wanted := inertModes
	if tools {
		wanted = askingModes
	}
	for _, name := range wanted {
		if i := slices.IndexFunc(offered, func(mode string) bool { return plain(mode) == name }); i >= 0 {
			return offered[i], nil
		}
	}
	if unaskingMode.MatchString(plain(current)) {
		return "", inquirium.Fail(inquirium.Misconfigured,
			"the agent starts in mode %q, and none of its modes (%s) is known to ask first; start it in one that does", current, strings.Join(offered, ", "))
	}
	return "", nil
}

// configure gives the session the profile's settings and a safe mode. It is
// done on every call, since an agent need not remember either.
func (c *conversation) configure(ctx context.Context, modes *sdk.SessionModeState) error {
	fast := ""
	if c.config.Fast {
		fast = "on"
	}
	// The model goes first: it decides which efforts, speeds and modes there are.
	for _, s := range []struct {
		setting  inquirium.Setting
		category sdk.SessionConfigOptionCategory
		value    string
	}{
		{inquirium.SetModel, sdk.SessionConfigOptionCategoryModel, c.config.Model},
		{inquirium.SetEffort, sdk.SessionConfigOptionCategoryThoughtLevel, c.config.Effort},
		{inquirium.SetFast, sdk.SessionConfigOptionCategorySpeed, fast},
	} {
		if s.value == "" || c.adapter.preset {
			continue
		}
		option, ok := c.option(s.category, string(s.setting))
		if !ok {
			return inquirium.Fail(inquirium.Misconfigured, "the agent offers no option for --%s; leave it out", s.setting)
		}
		if err := c.set(ctx, option, s.value); err != nil {
			return err
		}
	}
	return c.setMode(ctx, modes)
}

func (c *conversation) setMode(ctx context.Context, modes *sdk.SessionModeState) error {
	var current string
	var offered []string
	option, isOption := c.option(sdk.SessionConfigOptionCategoryMode, "mode")
	if isOption = isOption && option.Select != nil; isOption {
		current, offered = string(option.Select.CurrentValue), values(option.Select)
	} else if modes != nil {
		current = string(modes.CurrentModeId)
		for _, mode := range modes.AvailableModes {
			offered = append(offered, string(mode.Id))
		}
	}
	mode, err := chooseMode(c.adapter, c.config.Tools.Folder != "", current, offered)
	if err != nil || mode == "" {
		return err
	}
	if isOption {
		return c.set(ctx, option, mode)
	}
	_, err = sdk.SendRequest[sdk.SetSessionModeResponse](c.conn, ctx, sdk.AgentMethodSessionSetMode,
		sdk.SetSessionModeRequest{SessionId: c.id, ModeId: sdk.SessionModeId(mode)})
	return err
}

// option finds an option by its category, which is optional, or else by its id.
func (c *conversation) option(category sdk.SessionConfigOptionCategory, name string) (found sdk.SessionConfigOption, ok bool) {
	for _, option := range c.options {
		id, its := identify(option)
		if its != nil && *its == category {
			return option, true
		}
		if id := plain(string(id)); id == name || id == name+"mode" || id == "reasoning"+name {
			found, ok = option, true
		}
	}
	return found, ok
}

func identify(option sdk.SessionConfigOption) (sdk.SessionConfigId, *sdk.SessionConfigOptionCategory) {
	switch {
	case option.Select != nil:
		return option.Select.Id, option.Select.Category
	case option.Boolean != nil:
		return option.Boolean.Id, option.Boolean.Category
	}
	return "", nil
}

func values(s *sdk.SessionConfigOptionSelect) (all []string) {
	var groups []sdk.SessionConfigSelectGroup
	if s.Options.Grouped != nil {
		groups = *s.Options.Grouped
	} else if s.Options.Ungrouped != nil {
		groups = []sdk.SessionConfigSelectGroup{{Options: *s.Options.Ungrouped}}
	}
	for _, group := range groups {
		for _, choice := range group.Options {
			all = append(all, string(choice.Value))
		}
	}
	return all
}

// set changes an option. The agent judges the value: it may know aliases that
// it does not list.
func (c *conversation) set(ctx context.Context, option sdk.SessionConfigOption, value string) error {
	id, _ := identify(option)
	request, offered := sdk.SetSessionConfigOptionRequest{}, []string{"on"}
	if option.Select != nil {
		if string(option.Select.CurrentValue) == value {
			return nil
		}
		request.ValueId = &sdk.SetSessionConfigOptionValueId{SessionId: c.id, ConfigId: id, Value: sdk.SessionConfigValueId(value)}
		offered = values(option.Select)
	} else {
		request.Boolean = &sdk.SetSessionConfigOptionBoolean{SessionId: c.id, ConfigId: id, Type: "boolean", Value: value == "on"}
	}
	response, err := sdk.SendRequest[sdk.SetSessionConfigOptionResponse](c.conn, ctx, sdk.AgentMethodSessionSetConfigOption, request)
	if err != nil {
		return c.blame(err, inquirium.Fail(inquirium.Misconfigured, "the agent does not take %q as its %s; it offers %s (%s)",
			value, id, strings.Join(offered, ", "), describe(err)))
	}
	c.options = response.ConfigOptions
	for _, now := range c.options {
		if now.Select != nil && now.Select.Id == id && string(now.Select.CurrentValue) != value &&
			(slices.Contains(offered, value) || option.Select != nil && now.Select.CurrentValue == option.Select.CurrentValue && !c.adapter.aliases) {
			return inquirium.Fail(inquirium.Misconfigured, "the agent kept %q as its %s instead of %q; it offers %s",
				now.Select.CurrentValue, id, value, strings.Join(offered, ", "))
		}
	}
	return nil
}
