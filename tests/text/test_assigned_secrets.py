import pytest

from bot.text.assigned_secrets import first_secret_line, without_secrets
from bot.text.secrets import contains_secret

TOKEN = "f3a9" * 6


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("PGPASSWORD=@ psql -h db", "swordfish"),
        ('export DB_PASS="@"', "two words"),
        ("MYSQL_PWD=@ mysql", "MySecretPass9!"),
        ("DB_PASSWORD_PROD=@", "correct-horse-battery"),
        ("DB_PASSWORD=@", "$uperS3cret"),
        ("DB_PASSWORD=@", "n[88NU%mA9(mESIoWO1"),
        ("db:\n  password: @\n", "swordfish"),
        ("db:\n  password: @ # rotate\n", "p@ss(w0rd)x"),
        ('{"clientSecret": "@", "a": 1}', "opensesame"),
        ("password: str = '@'", "swordfish"),
        ("- **Password:** `@`", "swordfish"),
        ("The password for staging is @.", "hunter2"),
        ("パスワード：@", "hunter2"),
        ("contraseña: @", "girasoles"),
        ("- name: DB_PASSWORD\n  value: @", "hunter2"),
        ("<password>@</password>", "swordfish"),
        ("ENV ADMIN_PASSWORD @", "hunter2"),
        ("Server=db;Password=@;Encrypt=true", "hunter2"),
        ("Server=db;Password=@;Encrypt=true", "swordfish"),
        ("redis://:@" + "\0cache:6379", "swordfish"),
        ("tool --password @ --verbose", "swordfish"),
        ("tool --db-password=@ run", "swordfish"),
        ("mysql -u root -p@ shop", "swordfish"),
        ("curl -s -u admin:@ https://host", "swordfish"),
        ("CREATE USER app WITH PASSWORD '@';", "swordfish"),
        ('curl -H "Authorization: Bearer @"', TOKEN),
        ("X-Api-Key: @", TOKEN),
        ("https://host/a?access_token=@&page=2", TOKEN),
        ("STRIPE_KEY=@", TOKEN),
        ("API_TOKEN=@", "kqzjwhvmbnrtplxc"),
        ("aws_secret_access_key = @", "wJ4lr/K7MDENG+bPxRfi"),
        ("https://hooks.slack.com/services/T1/B2/@", TOKEN),
        ("DB_PASSWORD_READONLY=@", "Tr0ub4dor"),
        ("PASSWORD_ADMIN=@", "swordfish"),
        ("API_KEY_OPENAI=@", TOKEN),
        ("api_key_openai: @", TOKEN),
        ("SECRET_KEY_2024=@", "abc123def456"),
        ("API_TOKEN=@", "purple-monkey-dishwasher"),
        ('API_TOKEN = "@"', "abcdefghijkl"),
        ("API_KEY=@", "abc123"),
        ("SENHA_BANCO=@", "girassol"),
        ("CLAVE_DB=@", "tiger99x"),
        ("DB_PASSWORD=@", "Summer.Rain"),
        ("DB_PASS=@", "Summer(2024)"),
        ("PGPASSWORD=@ psql", "yourmom42"),
        ("| password | @ |", "Tr0ub4dor"),
        ("| `API_KEY` | `@` | production |", TOKEN),
        ("machine a.example\n  login me\n  password @", "swordfish"),
        ("aws configure set aws_secret_access_key @", "wJalrXUtnFEMIK7MDENGbPxRfiCY12"),
        ('setx DB_PASSWORD "@"', "swordfish"),
        ("Sign it with @.", f"whsec_{TOKEN}"),
    ],
)
def test_an_assigned_secret_is_removed(text, value):
    def holding(inner):
        return text.replace("@", inner).replace("\0", "@")

    assert without_secrets(holding(value)) == holding("[secret]")
    assert first_secret_line(f"\n{holding(value)}") >= 2
    assert first_secret_line(holding("[secret]")) is None


@pytest.mark.parametrize(
    "text",
    [
        "API_KEY=your-key-here",
        "PGPASSWORD=$DB_PASSWORD psql",
        'PGPASSWORD="$(pass show db)" psql',
        "password: ${{ secrets.DB_PASSWORD }}",
        "password: <your-password>",
        "password: ********",
        "POSTGRES_PASSWORD=postgres",
        "-e POSTGRES_PASSWORD=mysecretpassword",
        'token = os.environ["GITHUB_TOKEN"]',
        "const password = process.env.DB_PASSWORD;",
        "password = getpass()",
        'const token = Deno.env.get("TOKEN");',
        "apiKey: process.env.S3_KEY,",
        "password: ${s3Pass}",
        "connect(user=user, password=pw_from_vault)",
        "password: string;",
        "max_tokens = 100000000",
        "PASSWORD_FILE=/run/secrets/db1",
        "Forgot your password: click the link.",
        "The password is stored as a hash.",
        "The secret is consistency.",
        "Second pass: optimisation",
        "docker login --password-stdin -u me",
        "The --password flag shows in `ps`.",
        "Authorization: Bearer YOUR_TOKEN",
        "id-token: write",
        'label = {"password": "Enter a password"}',
        "A Secret is base64-encoded.",
        "The password is SHA-256 hashed.",
        "The API key is 32-character hex.",
        "パスワードはSHA-256でハッシュ化する",
        "docker build --secret id=npmrc,src=.npmrc .",
        "existingSecret: postgres-login",
        "## The secret: patience",
        "first_pass = tokens",
        "CACHE_KEY=user:123:profile",
        "PASSWORD_MIN_LENGTH=1024",
        "AUTH_USER_MODEL=accounts.User",
        "password_input = widget2",
        "API_KEY=process.env.API_KEY",
        "PASSWORD=yourpassword",
        "| password | varchar(255) |",
        "| Password | Description |",
        "La clave es paciencia.",
    ],
)
def test_placeholders_code_and_prose_are_left_alone(text):
    assert (without_secrets(text), first_secret_line(text)) == (text, None)


def test_a_patch_may_still_hold_a_test_password():
    assert not contains_secret('login(password="hunter2")')
