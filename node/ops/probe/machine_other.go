//go:build !darwin

package probe

import "os"

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil { // a service may have been shut out of /proc
		return os.Hostname()
	}
	return string(id), nil
}
