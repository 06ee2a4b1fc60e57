package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// The API reads a zero as "the default". These flags refuse one, so that
// `--calls-per-day 0` cannot quietly mean 500.

// A parsed flag hands its text to a function.
type parsed func(string) error

func (p parsed) Set(s string) error { return p(s) }
func (parsed) String() string       { return "" }
func (parsed) Type() string         { return "value" }

func positive[N ~int | ~int64](n *N) pflag.Value { return atLeast(n, 1) }

func natural(n *int64) pflag.Value { return atLeast(n, 0) }

func atLeast[N ~int | ~int64](n *N, least int) pflag.Value {
	return parsed(func(s string) error {
		value, err := strconv.Atoi(s)
		if errors.Is(err, strconv.ErrRange) && value > 0 {
			return errors.New("the number is too large")
		}
		if err != nil || value < least {
			return errors.New("give a whole number, at least " + strconv.Itoa(least))
		}
		*n = N(value)
		return nil
	})
}

// duration stores a length of time in milliseconds.
func duration(ms *int64) pflag.Value { return durationUpTo(ms, math.MaxInt64) }

func durationUpTo(ms *int64, most time.Duration) pflag.Value {
	return parsed(func(s string) error {
		d, err := time.ParseDuration(s)
		if err != nil || d < time.Millisecond {
			return errors.New("give a length of time above zero, such as 500ms, 30s or 10m")
		}
		if d > most {
			return errors.New("give at most " + most.String())
		}
		*ms = d.Milliseconds()
		return nil
	})
}

// sinceFlag takes a length of time back from now, or a day.
func sinceFlag(f *pflag.FlagSet, since *time.Time) {
	f.Var(parsed(func(s string) (err error) {
		if *since, err = time.ParseInLocation(time.DateOnly, s, time.Local); err == nil {
			return nil
		}
		ago, err := time.ParseDuration(s)
		if days, inDays := strings.CutSuffix(s, "d"); inDays {
			ago, err = time.ParseDuration(days + "h")
			ago = 24 * min(ago, math.MaxInt64/24)
		}
		if *since = time.Now().Add(-ago); err != nil || ago <= 0 {
			return errors.New("give a length of time, such as 30m, 12h or 7d, or a day, such as 2027-01-31")
		}
		return nil
	}), "since", "only what is no older than `DURATION`, such as 12h or 7d, or than a day")
}

const microsPerDollar = 1e6

// dollars stores an amount in millionths of a dollar, the unit of least too.
func dollars(micros *int64, least float64) pflag.Value {
	return parsed(func(s string) error {
		amount, err := strconv.ParseFloat(strings.TrimPrefix(s, "$"), 64)
		amount = math.Round(amount * microsPerDollar)
		if err != nil || math.IsNaN(amount) || amount < least || amount > 1<<53 {
			return errors.New("give an amount of dollars above zero, such as 2.50")
		}
		*micros = int64(amount)
		return nil
	})
}

func formatDollars(micros int64) string {
	decimals := 2
	if micros%(microsPerDollar/100) != 0 {
		decimals = 4
	}
	return "$" + strconv.FormatFloat(float64(micros)/microsPerDollar, 'f', decimals, 64)
}
