"""The words that routing goes by, in English and Korean.

An English term matches a whole word or its plural, or with `*` any word that starts so. A Korean
term matches inside a word too, with or without its spaces.
"""

from collections.abc import Mapping

from actions.agents.cycle.routing.rules import Category

Vocabulary = tuple[str, ...]


def _terms(listed: str) -> Vocabulary:
    return tuple(" ".join(term.split()) for term in listed.split(","))


TELLING: Mapping[Category, Vocabulary] = {
    "security": _terms("""
        security, secure, insecure, vulnerab*, cve, xss, csrf, ssrf, idor, rce, sql injection,
        command injection, prompt injection, exploit*, attack*, threat*, pentest*, penetration,
        owasp, harden*, privilege*, encrypt*, cryptograph*, traversal, brute force, malicious,
        credential, secret, bcrypt, argon2, csp, hsts, httponly, samesite, mtls, breach*,
        compromised, access control, unauthori*, spoof*, hijack*, 보안, 취약, 인젝션, 공격,
        위협, 암호화, 해킹, 침투, 침해, 탈취, 유출, 권한 상승, 접근 제어, 시크릿, 비밀 키,
        무차별, 악성, pen test, non root, least privilege, open redirect, script tag,
        someone else's, other users, impersonat*, tamper*, phishing, session cookie,
        plain http, abuse*, forg*, guesses, 악용, 위조, 변조, 다른 사용자, 남의"""),
    "debugging": _terms("""
        debug*, bug, crash*, traceback, stack trace, segfault*, flaky, root cause, broken,
        broke, fails, failing, hangs, freez*, deadlock*, memory leak, regression, diagnos*,
        intermittent*, reproduce, not working, stopped working, doesn't, off by one, throws,
        panic*, typeerror, keyerror, valueerror, nullpointerexception, find out why,
        figure out why, track down, 버그, 디버깅, 디버그, 원인, 크래시, 먹통, 재현, 간헐,
        메모리 누수, 데드락, 교착, 안 돼, 안 됩, 안 되, 깨져, 깨집, 깨지, 멈춰, 멈추, 멈춥,
        죽어, 죽는, 죽습, 오작동, track it down, work out why, find out, get to the bottom,
        never shows, not found, go red, goes red, times out, timing out, what's wrong,
        going wrong, stops, loses, 안 맞, 안 나, 안 떠, 안 보, 찾아서, 찾아 주, 찾아 줘,
        이상해, 이상하"""),
    "architecture": _terms("""
        architect*, design, redesign, microservice, monolith*, trade off, tradeoff, adr, rfc,
        scalab*, sharding, event driven, event sourcing, cqrs, bounded context, topology,
        multi region, multi tenan*, high availability, data model, boundaries, should we,
        decide, pros and cons, 아키텍처, 아키텍쳐, 설계, 마이크로서비스, 모놀리, 확장성,
        트레이드오프, 장단점, 샤딩, 고가용성, 이벤트 기반, 멀티 테넌, 도메인 모델,
        no implementation, opinion, just pick, where should, which one, lifecycle, extensib*,
        dependency direction, circular, restructur*, reorgani*, sketch, 의견, 재편, 의존 방향,
        어디에 둘, 필요가 있을까"""),
    "korean-nlp": _terms("""
        korean, hangul, hangeul, jamo, josa, morphem*, morpholog*, konlpy, mecab, kobert, klue,
        honorific, romaniz*, romanis*, hanja, choseong, 한국어, 한글, 형태소, 자모, 초성,
        맞춤법, 띄어쓰기, 존댓말, 높임말, 반말, 품사, 개체명, 말뭉치, 자연어, 감성 분석,
        감정 분석, kiwi, okt, komoran, batchim, dialect, final consonant, 받침, 방언, 사투리,
        종성"""),
    "content": _terms("""
        blog post, article, newsletter, announcement, release note, press release, tutorial,
        readme, changelog, documentation, faq, essay, tagline, slogan, headline, tweet,
        proofread*, reword*, marketing, copywriting, case study, white paper, whitepaper,
        user guide, handbook, social media, linkedin, blurb, product description, 블로그,
        뉴스레터, 공지, 보도 자료, 릴리스 노트, 릴리즈 노트, 튜토리얼, 안내문, 소개글, 문구,
        홍보, 마케팅, 원고, 매뉴얼, 슬로건, 백서, manual, postmortem, write up, landing page,
        talk abstract, 회고, 보고서, 사과문, 메일 초안"""),
    "coding": _terms("""
        implement*, refactor*, unit test, 구현, 리팩터링, 리팩토링, 단위 테스트"""),
}
"""Words that all but name a category. Of two categories that tie, the earlier wins."""

HINTING: Mapping[Category, Vocabulary] = {
    "security": _terms("""
        audit*, auth, authenticat*, authoriz*, authoris*, password, token, permission, oauth,
        jwt, tls, cors, sanitiz*, sanitis*, rotate, leaked, expos*, api key, certificate, rbac,
        iam, mfa, 2fa, pii, bypass*, plaintext, injection, 인증, 권한, 비밀번호, 토큰, 노출,
        개인 정보, 점검, 우회, 평문, cookie, login, root, hole, expire*, user input, redirect*,
        restrict*, 쿠키, 로그인, 사용자 입력, 세션"""),
    "debugging": _terms("""
        fix, error, exception, why, wrong, incorrect*, investigat*, cause, fail, failure,
        failed, instead of, unexpected*, sometimes, occasional*, random*, no longer, since,
        leak*, slow, stuck, undefined, race, twice, corrupt*, 오류, 에러, 예외, 실패, 고쳐, 왜,
        문제, 현상, 장애, 가끔, 느려, 잘못, 발생, never, missing, blank, duplicate*, mismatch*,
        logs, reached, 두 번, 차이, 로그"""),
    "architecture": _terms("""
        propos*, strategy, plan, compare, evaluate, choose, recommend*, versus, vs, whether,
        structure, restructur*, decoupl*, split, service, platform, layer, scale, diagram,
        failover, consistency, roadmap, 구조, 전략, 방안, 비교, 제안, 분리, 전환, 도입, 결정,
        계획, should, live in, depend*, contract, interface, approach, 인터페이스, 의존, 흩어"""),
    "korean-nlp": _terms("""
        tokeniz*, tokenis*, nlp, corpus, sentiment, particle, syllable, named entity, 토크나이,
        토큰화, 불용어, 어절, 어미, 음절, 문장"""),
    "content": _terms("""
        write, draft, rewrite, summar*, translat*, blog, post, guide, docs, copy, email, paragraph,
        sentence, tone, wording, audience, reader, word, intro*, story, typo, grammar, chapter,
        customer, 작성, 초안, 요약, 번역, 문서, 가이드, 소개, 다듬, 써 줘, 써 주, 독자, 오타"""),
    "coding": _terms("""
        add, build, create, write, function, method, class, endpoint, api, script, component,
        test, rename, flag, cli, button, parser, feature, field, column, module, library,
        convert, port, python, typescript, javascript, rust, react, sql, css, json, csv, code,
        추가, 함수, 메서드, 클래스, 기능, 스크립트, 컴포넌트, 엔드포인트, 테스트, 버튼, 만들,
        코드, 개발, make, show, page, screen, persist*, support, sort*, filter*, export*, 화면,
        정렬"""),
}
"""Words that lean towards a category."""

BROAD = _terms("""
    entire, whole, across, every, all, end to end, from scratch, codebase, platform, complete,
    full, comprehensive, multi*, several, dozens, million*, billion*, series, services, teams,
    전체, 전면, 전반, 모든, 여러, 대규모, 처음부터, 플랫폼, 전사, 멀티, 시리즈, 종합, hundreds,
    thousands, months, weeks, years, phases, stages, regions, thorough*, 수백, 수천, 개월,
    단계적""")
"""The work reaches far."""

HARD = _terms("""
    distributed, concurren*, race, deadlock*, migrat*, downtime, backward*, rollback, rollout,
    consisten*, replica*, shard*, failover, transaction*, idempoten*, real time, realtime,
    performance, latency, throughput, intermittent*, flaky, leak*, corrupt*, production, legacy,
    monolith*, microservice, protocol, compiler, engine, pipeline, compliance, threat model*,
    fine tun*, train*, benchmark*, 분산, 동시성, 경쟁 상태, 데드락, 교착, 마이그레이션, 무중단,
    호환, 롤백, 정합성, 일관성, 샤딩, 트랜잭션, 멱등, 실시간, 성능, 지연, 간헐, 누수, 운영 환경,
    레거시, 모놀리, 마이크로서비스, 엔진, 파이프라인, 위협 모델, 파인 튜닝, 학습, 벤치마크""")
"""The subject is one in which mistakes are easy."""

SUBSTANTIAL = _terms("""
    implement*, build, design, redesign, refactor*, rewrite, integrat*, investigat*, diagnos*,
    audit*, review, analy*, optimi*, evaluate, propos*, test, tutorial, guide, article, blog post,
    cause, 구현, 구축, 개발, 설계, 리팩터링, 리팩토링, 연동, 분석, 점검, 검토, 최적화, 평가, 테스트,
    튜토리얼, 가이드, 블로그, 원인""")
"""The work is more than an edit."""

SMALL = _terms("""
    typo, rename, bump, simple, small, tiny, trivial, quick*, short, brief*, minor, one line*,
    one sentence, one paragraph, 오타, 간단, 짧게, 짧은, 한 줄, 한 문장, 한 문단, 하나만, 사소""")
"""The work is slight."""
