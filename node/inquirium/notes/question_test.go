package notes

import (
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"moot/node/inquirium"
)

func TestOtherLanguagesFindThePassage(t *testing.T) {
	// Each has a passage on backups in line 1, and one on passwords in line 3.
	notes := map[string]string{
		"ru.md": "Резервные копии базы данных создаются каждую ночь и хранятся на сервере.\n\nПароль пользователя меняется в настройках учётной записи.\n",
		"uk.md": "Резервні копії сховища створюються щоночі та зберігаються тиждень.\n\nПароль користувача змінюється в налаштуваннях.\n",
		"fr.md": "Les données du dépôt sont sauvegardées à minuit, puis vérifiées.\n\nLa clé privée de l'élève est protégée par un mot de passe.\n",
		"de.md": "Die Sicherungen der Datenbank werden nächtlich auf Bänder geschrieben.\n\nDer private Schlüssel hat eine Größe von 256 Bit.\n",
		"es.md": "Las copias de seguridad se guardan cada noche en el almacén.\n\nLa contraseña del usuario caduca después de un año.\n",
		"pl.md": "Kopie zapasowe bazy danych są przechowywane w chmurze.\n\nHasło użytkownika zmienia się w ustawieniach konta.\n",
		"tr.md": "Veritabanının yedekleri her gece sunucuda saklanır.\n\nKullanıcı şifresi İstanbul ofisinde değiştirilir.\n",
		"fi.md": "Tietokannan varmuuskopiot säilytetään palvelimella.\n\nKäyttäjän salasana vaihdetaan asetuksissa.\n",
		"el.md": "Τα αντίγραφα ασφαλείας αποθηκεύονται στον διακομιστή.\n\nΟ κωδικός του χρήστη αλλάζει στις ρυθμίσεις.\n",
		"zh.md": "数据库每天晚上备份到服务器。\n\n用户密码可以在设置中修改。\n",
		"ja.md": "データベースのバックアップは毎晩保存されます。\n\n利用者のパスワードは設定画面で変更します。\n",
		"ko.md": "데이터베이스 백업은 매일 밤 서버에 저장됩니다.\n\n사용자 비밀번호는 설정에서 변경합니다.\n",
		"en.md": "The state machine is generated from a table.\n\nA static machine keeps its station.\n\nA comment starts with a hash.\n",
	}
	dir := folder(t, notes)
	for q, want := range map[string]string{
		"Где хранится резервная копия?":                "ru.md:1",
		"Как поменять пароли пользователей?":           "ru.md:3",
		"настройка учетных записей":                    "ru.md:3",
		"Де зберігається резервна копія сховищ?":       "uk.md:1",
		"Quand sauvegarde-t-on les donnees du depot ?": "fr.md:1",
		"cle privee eleve":                                 "fr.md:3",
		"Comment proteger la cle ?":                        "fr.md:3",
		"Wann wird die Sicherung auf Band geschrieben?":    "de.md:1",
		"Welche Groesse haben die Schluessel?":             "de.md:3",
		"¿Dónde guardamos la copia?":                       "es.md:1",
		"cuando caducan las contrasenas":                   "es.md:3",
		"Gdzie przechowujemy kopię zapasową?":              "pl.md:1",
		"jak zmienic haslo uzytkownikowi":                  "pl.md:3",
		"Veritabanı yedeği nerede saklanıyor?":             "tr.md:1",
		"kullanicilarin sifreleri":                         "tr.md:3",
		"Missä tietokantojen varmuuskopioita säilytetään?": "fi.md:1",
		"Miten vaihdan salasanan?":                         "fi.md:3",
		"Πού αποθηκεύεται το αντίγραφο;":                   "el.md:1",
		"ΚΩΔΙΚΟΙ ΧΡΗΣΤΩΝ":                                  "el.md:3",
		"怎么修改密码？":                                          "zh.md:3",
		"バックアップはいつ保存しますか？":                                 "ja.md:1",
		"비밀번호를 어떻게 변경하나요?":                                 "ko.md:3",
		"comment hash":                                     "en.md:5",
		"Где растут бананы?":                               "",
		"Quelle est la capitale de la France ?":            "",
		"Wie ist das Wetter in der Stadt?":                 "",
		"今日の天気はどうですか？":                                     "",
	} {
		for _, q := range []string{q, norm.NFD.String(q)} {
			got := say(t, dir, inquirium.Answer, q)
			_, first, _ := strings.Cut(got, "\n— ")
			if first, _, _ = strings.Cut(first, "\n"); first != want {
				t.Errorf("%s: got %q, want %q", q, first, want)
			}
		}
	}

	attached := inquirium.Material{Kind: inquirium.Attachment, Label: "stdin", Content: []byte(notes["pl.md"])}
	if got := say(t, "", inquirium.Answer, "Jak zmienić hasła?", attached); !strings.Contains(got, "— stdin:3") {
		t.Errorf("an attachment gave:\n%s", got)
	}
	for _, q := range []string{"What is the state machine?", "state machine"} {
		if got := say(t, dir, inquirium.Answer, q); !strings.Contains(got, "en.md:1") || strings.Contains(got, "static") {
			t.Errorf("English was matched loosely:\n%s", got)
		}
	}
}
