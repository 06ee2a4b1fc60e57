//go:build hosts && !linux

package hosts

import (
	"testing"

	"moot/acceptance/testkit"
)

func TestHosts(t *testing.T) { testkit.Missing(t, "Linux, with its network namespaces,") }
