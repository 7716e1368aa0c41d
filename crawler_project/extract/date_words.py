"""The names of months and weekdays in the web's commonest languages."""

# ruff: noqa: RUF001

_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari styczeń stycznia leden ledna ocak"
    " ianuarie tammikuuta január январь января січня ιανουαρίου",
    "february februar février febrero febbraio fevereiro februari luty lutego únor února şubat"
    " februarie helmikuuta február февраль февраля лютого φεβρουαρίου",
    "march märz mars marzo março maart mrt marts maret marzec marca březen března mart martie"
    " maaliskuuta március март марта березня μαρτίου",
    "april avril abril aprile kwiecień kwietnia duben dubna nisan aprilie huhtikuuta április"
    " апрель апреля квітня απριλίου",
    "may mai mayo maggio maio mei maj maja květen května mayıs toukokuuta május май мая травня"
    " μαΐου",
    "june juni juin junio giugno junho czerwiec czerwca červen června haziran iunie kesäkuuta"
    " június июнь июня червня ιουνίου",
    "july juli juillet julio luglio julho lipiec lipca červenec července temmuz iulie heinäkuuta"
    " július июль июля липня ιουλίου",
    "august août agosto augustus augusti agustus sierpień sierpnia srpen srpna ağustos elokuuta"
    " augusztus август августа серпня αυγούστου",
    "september septembre septiembre settembre setembro wrzesień września září eylül septembrie"
    " syyskuuta szeptember сентябрь сентября вересня σεπτεμβρίου",
    "october oktober octobre octubre ottobre outubro październik października říjen října ekim"
    " octombrie lokakuuta október октябрь октября жовтня οκτωβρίου",
    "november novembre noviembre novembro listopad listopada listopadu kasım noiembrie"
    " marraskuuta ноябрь ноября листопада νοεμβρίου",
    "december dezember décembre diciembre dicembre dezembro desember grudzień grudnia prosinec"
    " prosince aralık decembrie joulukuuta декабрь декабря грудня δεκεμβρίου",
)
_WEEKDAYS = (
    "monday montag lundi lunes lunedì segunda maandag måndag mandag poniedziałek pondělí pazartesi"
    " senin luni maanantai hétfő понедельник пн понеділок δευτέρα"
    " 星期一 周一 月曜日 (月) 월요일 (월)",
    "tuesday dienstag mardi martes martedì terça dinsdag tisdag tirsdag wtorek úterý salı"
    " selasa marți tiistai kedd вторник вт вівторок τρίτη"
    " 星期二 周二 火曜日 (火) 화요일 (화)",
    "wednesday mittwoch mercredi miércoles mercoledì quarta woensdag onsdag środa středa çarşamba"
    " rabu miercuri keskiviikko szerda среда ср середа τετάρτη"
    " 星期三 周三 水曜日 (水) 수요일 (수)",
    "thursday donnerstag jeudi jueves giovedì quinta donderdag torsdag czwartek čtvrtek perşembe"
    " kamis joi torstai csütörtök четверг чт четвер πέμπτη"
    " 星期四 周四 木曜日 (木) 목요일 (목)",
    "friday freitag vendredi viernes venerdì sexta vrijdag fredag piątek pátek cuma"
    " jumat vineri perjantai péntek пятница пт παρασκευή"
    " 星期五 周五 金曜日 (金) 금요일 (금)",
    "saturday samstag samedi sábado sabato zaterdag lördag lørdag sobota cumartesi"
    " sabtu sâmbătă lauantai szombat суббота сб субота σάββατο"
    " 星期六 周六 土曜日 (土) 토요일 (토)",
    "sunday sonntag dimanche domingo domenica zondag söndag søndag niedziela neděle pazar"
    " minggu duminică sunnuntai vasárnap воскресенье вс неділя κυριακή"
    " 星期日 周日 日曜日 (日) 일요일 (일)",
)


def _numbered(lines: tuple[str, ...], first: int) -> dict[str, int]:
    """Map each name and its abbreviations to its number. A full name outranks an abbreviation."""
    names = {name: number for number, line in enumerate(lines, first) for name in line.split()}
    short = {name[:length]: names[name] for name in reversed(names) for length in (3, 4, 5)}
    return short | names


# The keys are in lower case. The numbers are those of `date.month` and `date.weekday()`.
MONTHS = _numbered(_MONTHS, 1)
WEEKDAYS = _numbered(_WEEKDAYS, 0)
