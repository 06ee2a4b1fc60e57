package room

// Fold is the model that stored projections are checked against.
//
// It projects facts that come in any order, any number of times. It stops
// before a missing number, and before a number that two valid facts claim.
// The error says why facts were left over.
func Fold(facts []Fact) (Projection, error) {
	numbered := map[uint64][]Fact{}
	for _, fact := range facts {
		numbered[fact.Seq()] = append(numbered[fact.Seq()], fact)
	}
	var p Projection
	for len(numbered) > 0 {
		seq := p.next()
		next, cause := Projection{}, error(ErrGap.Because("fact %d is missing", seq))
		for _, fact := range numbered[seq] {
			switch candidate, err := p.Apply(fact); {
			case err != nil:
				cause = err
			case next.Head != "" && next.Head != fact.ID:
				p.State = PendingConflict
				return p, ErrForked
			default:
				next = candidate
			}
		}
		if next.Head == "" {
			return p, cause
		}
		p = next
		p.Sources = append(p.Sources, p.Head)
		delete(numbered, seq)
	}
	return p, nil
}
