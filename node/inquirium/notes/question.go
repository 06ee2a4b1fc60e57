package notes

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// A question is what is asked, in the two ways that it can be matched.
//
// English words have their stemmer. For another language, the index would have to
// know each file's language to choose one. So there a word also finds those that
// differ from it only in their endings, which serves every language that inflects so.
type question struct {
	terms    []term
	stems    []string // without the words that another language wraps questions in
	language language
}

type language int

const (
	unclear language = iota // a few keywords, as a rule
	inEnglish
	inAnother
)

func (lex *lexicon) question(text string) question {
	text = norm.NFC.String(text)
	q := question{terms: lex.terms(text)}
	english, plain := 0, true
	votes := make([]int, len(wrappings))
	for word := range words(text) {
		if word = strings.ToLower(word); isEnglishWrapping(word) {
			english++
		}
		plain = plain && isASCII(word)
		for i := range wrappings {
			if wraps(i, word) {
				votes[i]++
			}
		}
	}
	switch most := slices.Max(votes); {
	case english > most:
		q.language = inEnglish
	case !plain, most > max(english, 1): // one alone may be English too, as "comment" and "die" are
		q.language = inAnother
	}
	likeliest := slices.Index(votes, slices.Max(votes))
	for word := range words(text) {
		if !wraps(likeliest, strings.ToLower(word)) {
			q.stems = append(q.stems, stems(word)...)
		}
	}
	return q
}

// umlauts are typed so where the keyboard has none.
var umlauts = strings.NewReplacer("ae", "a", "oe", "o", "ue", "u")

// loosely returns the query in which a word stands also for its other forms among
// the known stems.
func (q question) loosely(known ...[]string) *query {
	terms := make([]term, len(q.stems))
	for i, stem := range q.stems {
		terms[i] = termOf(stem)
	}
	loose := newQuery(terms)
	type form struct {
		stem  string
		index int
	}
	var byStart [sieveSize][]form
	for i, stem := range q.stems {
		sought, ok := loose.sought[terms[i]]
		if !ok || slices.Index(terms, terms[i]) < i || strings.ContainsFunc(stem, unicode.IsDigit) {
			continue
		}
		for _, stem := range slices.Compact([]string{stem, umlauts.Replace(stem)}) {
			byStart[start(stem)] = append(byStart[start(stem)], form{stem, sought.index})
		}
	}
	for _, stems := range known {
		for _, stem := range stems {
			for _, f := range byStart[start(stem)] {
				if related(f.stem, stem) {
					loose.seek(termOf(stem), sought{f.index, otherFormWeight})
				}
			}
		}
	}
	return loose
}

// minRoot is the fewest letters that two forms of a word share.
const minRoot = 3

// start is equal for stems that may be related.
func start(stem string) (n int) {
	for i := range min(len(stem), minRoot) {
		n = n*31 + int(stem[i])
	}
	return n % sieveSize
}

// related reports whether two stems look like forms of one word. The longer the
// root that they share, the longer their endings may be.
func related(a, b string) bool {
	const longestShorterEnding = 4
	root := 0
	for a != "" {
		_, size := utf8.DecodeRuneInString(a)
		if !strings.HasPrefix(b, a[:size]) {
			break
		}
		a, b, root = a[size:], b[size:], root+1
	}
	x, y := utf8.RuneCountInString(a), utf8.RuneCountInString(b)
	return root >= minRoot && min(x, y) <= min(root-2, longestShorterEnding) && max(x, y) <= root+1
}

// wraps reports whether a word, in lower case, is one that a language wraps questions in.
func wraps(language int, word string) bool {
	if r, _ := utf8.DecodeRuneInString(word); unicode.Is(unicode.Hiragana, r) {
		return language == japanese && utf8.RuneLen(r) == len(word)
	}
	return wrappings[language][unaccented(word)]
}

const japanese = 0 // writes its endings and particles in hiragana

// wrappings are each language's question words, articles, pronouns, prepositions
// and auxiliaries. The index keeps them; a passage need not have them to be relevant.
var wrappings = func() (sets []map[string]bool) {
	for _, list := range []string{
		japanese: "何",
		/* Chinese */ "的 了 吗 嗎 呢 吧 是 什 么 麼 怎 样 樣 如 何 哪 里 裡 为 為 在 我 你 们 們 请 請 这 這 那 个 個 和 多 少 谁 誰 会 會 可 以 要",
		/* Korean */ "은 는 이 가 을 를 에 의 서 로 와 과 요 까 나 습 니 합 하 해 어 떻 게 무 엇 뭐 왜 언 제 디 얼 마",
		/* Czech */ "a aby ale co do i jak jaká jaké jaký je jsou k kam kde kdo kdy kolik která které který lze má mám na nebo o od po pro proč s se si to u v ve z za ze často",
		/* Dutch */ "aan als bij dat de deze die dit een en er heeft het hoe hoeveel ik in is je kan met moet naar niet of om op te vaak van voor waar waarom wanneer wat we welke wie worden wordt zijn",
		/* Finnish */ "ei että ja jos kanssa kuinka kuka kun me mihin mikä miksi milloin minne minä missä mistä miten mitkä mitä ne oli on onko ovat se tai tämä usein voi voiko voin",
		/* French */ "a au aux avec c ce ces cette combien comment d dans de des doit du elle elles en est et faire faut il ils j je l la le les leur ma mes mon n ne nos notre nous on ont ou par pas peut pour pourquoi puis qu quand que quel quelle quelles quels qui quoi s sa se ses son sont sur t un une vous y",
		/* German */ "als am an auf aus bei das dass dem den der des die ein eine einem einen einer es für gibt haben hat ich im in ist kann können man mein meine mit muss nach nicht oder oft sich sie sind soll um und viel viele vom von wann warum was welche welchem welchen welcher welches wer werden wie wir wird wo zu zum zur",
		/* Greek */ "από για γιατί δεν είναι ένα ένας η θα και με μια μπορώ να ο οι ποια ποιο ποιος πόσα πόσο πότε πού πώς σε στα στη στην στις στο στον συχνά τα τη την της τι τις το τον του τους των",
		/* Hungarian */ "a az egy és ez hány hogy hogyan hol is kell ki lehet meg melyik mennyi mi miért mikor milyen mit nem van vagy",
		/* Italian */ "a al alla che chi ci come con cosa da dei del della delle di dove e gli ha i il in l la le lo mi nel nella non per perché posso qual quale quali quando quanti quanto si sono su un una vengono viene",
		/* Polish */ "a ale co często czy czym dla dlaczego do gdzie i ile jak jaka jaki jakie jest kiedy kto która które który lub ma mam mogę można na nie o od po przez się są to w we z za ze że",
		/* Portuguese */ "a ao as com como da das de do dos e em está eu na nas no nos não o onde os ou para por porque posso quais qual quando quanto que quem se são um uma",
		/* Russian */ "а в во вы где для до же за зачем и из или к как какая какие каким какое какой каком когда кто куда ли мне могу можно мы на надо не нужно о об от по почему при с сколько со такое у часто чего чем что чтобы это я",
		/* Spanish */ "a al cada como con cuál cuáles cuándo cuánta cuántas cuánto cuántos de del dónde el en es está están hay la las lo los me mi no o para por puede puedo que quién se son su sus un una y", //nolint:misspell // it cannot read accents
		/* Swedish, Danish, Norwegian */ "af att av de den der det en er ett et för har hur hva hvad hvem hvilken hvor hvordan hvorfor i jag jeg kan man med när och ofta ofte og om på som til till vad var varför vem vi vilka vilken är",
		/* Turkish */ "ben bir bu da de hangi için ile kadar kaç kim mi mı mu mü nasıl ne neden nedir nerede nereye niçin sıklıkla ve veya zaman",
		/* Ukrainian */ "або в де для до з за коли куди можна на навіщо не по скільки та у хто це часто чи чим чому що я як яка яке який які і із",
	} {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(list) {
			set[unaccented(word)] = true
		}
		sets = append(sets, set)
	}
	return sets
}()
