"""Lines with a labelled secret, at «», and ordinary lines that look much like them."""

SECRETS = r"""
+ export RESTIC_PASSWORD=«»
+ PGPASSWORD=«» psql -h db
PGPASSWORD=«» psql
PGPASSWORD=«» pg_dump shop
API_TOKEN=«» deploy --now
cd /srv && BORG_PASSPHRASE=«» borg create ::today .
env MYSQL_PWD=«» LANG=C mysqldump shop
SSHPASS=«»
MAILPASS=«»
sh -c 'export DB_PASSWORD=«»;report daily'
CACHE_PASSWORD=«»
GITHUB_PAT=«»
VAULT_SECRET_ID=«»
BORG_PASSCOMMAND='echo «»'
define('DB_PASSWORD', '«»');
user%5Bpassword%5D=«»&remember=1
+ curl --data-urlencode password=«» localhost
/opt/tools/mysqldump -p«» shop
sshpass -v -p «» ssh nas
docker login -u app --password-stdin <<< «»
DB_PASS=«»
DB_PASSWORD_PROD=«»
SECRET_KEY_BASE=«»
STRIPE_KEY=«»
BASIC_AUTH=«»
AWS_SECRET_ACCESS_KEY=«» AWS_REGION=eu-west-1
B2_ACCOUNT_KEY=«»
RCLONE_CONFIG_BOX_PASS=«»
TF_VAR_db_password=«»
declare -x RESTIC_PASSWORD="«»"
export GITHUB_TOKEN='«»'; make release
+zsh:1> PGPASSWORD=«» +zsh:1> psql
Jan 02 03:04:05 web1 backup.sh[41]: + export RESTIC_PASSWORD=«»
docker run -e POSTGRES_PASSWORD=«» -p 5432:5432 postgres
Environment="DB_PASSWORD=«»"
ENV DB_PASSWORD «»
set -x DB_PASSWORD «»
$env:DB_PASSWORD = "«»"
DB_PASSWORD := «»
      - POSTGRES_PASSWORD=«»
"Env": ["PATH=/bin", "DB_PASSWORD=«»", "LANG=C"]
{"log":"starting\nDB_PASSWORD=«»\nready"}
password: «»
  db_password: «»  # changed in May
+    password: «»
- password: "«»"
RESTIC_PASSWORD: «»
client-secret: '«»'
{user: app, password: «», port: 5432}
password: |⏎  «»⏎user: app
- name: DB_PASSWORD⏎  value: «»
{"name": "DB_PASSWORD", "value": "«»"}
ParameterKey=DBPassword,ParameterValue=«» --region eu-west-1
{"user":"app","password":"«»","port":5432}
{"SecretAccessKey": "«»", "SessionToken": "«»"}
{"body": "{\"user\": \"app\", \"password\": \"«»\"}"}
{'password': '«»', 'user': 'app'}
{b'api_key': b'«»'}
{:password => "«»"}
map[password:«» user:app]
Config(user='app', password='«»')
Config(user=app, password=«»)
config["password"] = "«»"
password: str = "«»"
const apiKey = "«»";
password = «»
password=«»
aws_secret_access_key = «»
pass = «»
spring.datasource.password=«»
//registry.example.com/:_authToken=«»
INFO connecting with password: «» to db
<password>«»</password>
<add key="DbPassword" value="«»"/>
<login user="app" password="«»"/>
machine example.com login app password «»
login app⏎password «»
requirepass «»
ALTER ROLE app WITH PASSWORD '«»';
CREATE USER app IDENTIFIED BY '«»';
host=db user=app password=«» dbname=shop
psql 'host=db password=«»'
psql "password=«» host=db"
host=db password='«»' dbname=shop
Server=db;User Id=app;Password=«»;Encrypt=true
Server=db; Pwd=«»; Database=shop
Password=«»;Server=db
DRIVER={ODBC};UID=app;PWD=«»
AccountName=shop;AccountKey=«»;EndpointSuffix=example.com
jdbc:sqlserver://db;user=app;password=«»
app:«»@tcp(db:3306)/shop
mount -t cifs -o username=app,password=«»,vers=3.0 //nas/x /mnt
rclone copy . :sftp,host=nas,pass=«»:backups
rclone lsd :sftp,pass=«»,user=app:
rclone lsd ':s3,secret_access_key="«»":bucket'
rclone lsd nas,pass=«»:backups
curl -d 'user=app&password=«»&remember=1' localhost
curl -d password=«»&user=app
GET /v1/items?api_key=«»&page=2 HTTP/1.1
https://example.com/a?AWSAccessKeyId=x&Signature=«»&Expires=1700000000
https://example.com/a?X-Amz-Expires=60&X-Amz-Security-Token=«»&X-Amz-Signature=«»
https://example.com/a?X-Goog-Expires=60&X-Goog-Signature=«»
'https://example.com/a?sv=2022-11-02&sp=r&sig=«»'
https://example.com/a?temp_url_sig=«»&temp_url_expires=1
<a href="/a?Expires=1&amp;Signature=«»">
{"url":"https://example.com/a?sp=r\u0026sig=«»\u0026se=1"}
https://example.com/?next=%2Fa%3Fpassword%3D«»%26b%3D1
tool --password «» --verbose
tool --password=«» backup
+ tool --password «» backup
tool --password '«»'
tool '--password=«»' backup
tool --password \⏎    «» \⏎    --verbose
rclone sync . s3:b --s3-secret-access-key=«»
rclone sync . s3:b --s3-secret-access-key «» -v
wget --http-password=«» localhost
kubectl --token «» get pods
kubectl create secret generic db --from-literal=password=«»
helm upgrade --set auth.rootPassword=«»,replicas=2
gpg --batch --passphrase «» -c dump
java -Ddb.password=«» -jar app.jar
keytool -list -storepass «»
openssl enc -aes-256-cbc -pass «» -in dump
openssl enc -aes-256-cbc -k «» -in dump
aws configure set aws_secret_access_key «»
Command '['tool', '--password', '«»', 'backup']' returned non-zero exit status 1.
Command '['tool', '--password=«»']' returned non-zero exit status 1.
Command '['mysqldump', '-u', 'root', '-p«»', 'shop']' returned non-zero exit status 2.
Command '['curl', '-u', 'me:«»', 'localhost']' timed out after 5 seconds
Command 'PGPASSWORD=«» psql -h db' returned non-zero exit status 2.
["sshpass","-p","«»","ssh","-p","22","nas"]
["sh", "-c", "PGPASSWORD=«» report daily"]
[⏎  "redis-cli",⏎  "-a",⏎  "«»"⏎]
Command { "tool" "--password" "«»" }
sh -c 'PGPASSWORD='"'"'«»'"'"' psql -h db'
mysqldump -p«» shop
+ mysqldump -u root -p«» shop
/usr/bin/mariadb-dump -uroot -p'«»' shop | gzip
docker exec db mysql -e 'select 1; select 2' -p«»
mysqldump \⏎  -p«» shop
mysqladmin -u root password «»
+ curl -u me:«» localhost
curl -fsSLu me:«» localhost
curl -ume:«» localhost
curl --user 'me@example.com:«»' localhost
curl --proxy-user=me:«» localhost
curl -b session=«» localhost
sshpass -p «» ssh -p 2222 nas
sshpass -p«» scp a nas:
redis-cli -h cache -a «» ping
docker login -u app -p «» registry.example.com
mongodump -u app -p «» --db shop
ldapsearch -D cn=admin -w «» -b dc=example
zip -r -P «» a.zip dir
7z a -p«» a.7z dir
sqlcmd -U sa -P «» -Q 'select 1'
smbclient //nas/x -U app%«»
lftp -u app,«» nas
htpasswd -bc users app «»
echo «» | docker login -u app --password-stdin
echo 'app:«»' | chpasswd
> X-Api-Key: «»
> X-Vault-Token: «»
> Ocp-Apim-Subscription-Key: «»
curl -H 'X-Auth-Token: «»' localhost
curl -H "PRIVATE-TOKEN: «»" localhost
PASSWORD_USER=«»
PASSWORD_HOST=«»
PASSWORD_BACKEND=«»
PASSWORD_ENCRYPTION=«»
PASS=«»
PASS: «»
      PASS: «»
      DB_PASSWORD_PROD: «»
password => «»
token=«»
influx -username me -password «»
tool -api-key «» -v
etcdctl --user root:«» snapshot save
etcdctl --user=root:«» snapshot save
git config user.password «»
git config --global sendemail.smtpPass «»
npm config set //registry.example.com/:_authToken «»
rclone config create nas sftp pass «»
sshpass -P assword -p «» ssh -p 2222 nas
sshpass -v -P 'Enter passphrase' -p «» /usr/bin/scp -p a nas:
docker --config x login -u app -p «»
['docker', 'login', '-u', 'app', '-p', '«»']
helm registry login -u app -p «» registry.example.com
find . -name '*.sql' -exec /opt/mysql -p«» shop
rsync -e '/opt/sshpass -p «» ssh' a nas:
tar -c dump | /opt/mysql -p«» shop
error: could not log in with password: «» for app
error: wrong password: «» for app
failed to set password: «»
"""

ORDINARY = r"""
mkdir -p dir
tokens: 512
password authentication failed
FATAL:  password authentication failed for user "app"
fe_sendauth: no password supplied
Password for user app:
Access denied for user 'root'@'localhost' (using password: YES)
mysql: [Warning] Using a password on the command line interface can be insecure.
Fatal: wrong password or no key found
passphrase supplied in BORG_PASSPHRASE, by BORG_PASSCOMMAND or via BORG_PASSPHRASE_FD is incorrect.
Permission denied (publickey,password).
debug1: Next authentication method: password
Failed password for root from 192.0.2.1 port 22 ssh2
sudo: a password is required
wrong user or password combination
      --secret secret      Specify secrets to expose to the service
passwd: password updated successfully
cat: /etc/passwd: Permission denied
/etc/passwd:root:x:0:0
deploy.sh: line 3: API_TOKEN: unbound variable
refresh-token: exit 1
rotate-password: failed
token: expired
syntax error near unexpected token `newline'
Error from server (NotFound): secret "db-login" not found
max_tokens=4096 input_tokens=1200000 token_count=31337
eos_token: <|endoftext|>
--- PASS: TestLogin (0.00s)
PASS: test-login.sh
pass=12 fail=0
Pass 1: Checking inodes, blocks, and sizes
bypass=always
PWD=/srv/app
OLDPWD=/data
PWD=/data
GOOGLE_APPLICATION_CREDENTIALS=/secrets/shop.json
PGPASSWORD= psql shop
Unpacking passwd:amd64 (1:4.13) ...
RESTIC_PASSWORD_FILE=/data/restic.txt
RESTIC_PASSWORD_COMMAND=pass show backup
BORG_PASSCOMMAND=cat /data/borg.txt
SSH_KEY=/home/app/.ssh/id_ed25519
SSH_AUTH_SOCK=/tmp/ssh-a1B2c3/agent.41
PGPASSWORD=
PGPASSWORD=$DB_PASSWORD psql
PGPASSWORD="${DB_PASSWORD}" psql
export TOKEN=$(cat token.txt)
password: ${{ secrets.DB_PASSWORD }}
password: "{{ vault_password }}"
password: <your password>
password: null
password=********
password_encryption = scram-sha-256
PasswordAuthentication no
app ALL=(ALL) NOPASSWD: /usr/bin/systemctl
secretName: db-login
token_type: Bearer
"Key": "backups/2024-01-01/shop.sql.gz"
primary_key=customer_id
Server host key: ssh-ed25519 SHA256:uNiVztksCsDhcc0u9e8BujQXVUpKZIDTMczCvj3tD2s
gpg: using RSA key 4AEE18F83AFDEB23
restic --password-file secret.txt backup /srv
docker login --password-stdin registry.example.com
psql --no-password shop
psql --password --host db
  -p, --password string   Password or Personal Access Token (PAT)
  -W, --password           force password prompt
  --password=PASSWORD
  --token TOKEN, -t TOKEN
Use the --password option to give one.
mysql -u root -p shop
mysql -P3306 shop
docker run --name mysql -p3306:3306 mysql
find /var/lib/mysql -print
ssh -p 2222 nas
cp -pr a b
sshpass -e ssh -p 2222 nas
redis-cli -p 6379 save && cp -a dump.rdb /backup
docker login registry.example.com && mkdir -p dir
docker run -u 1000:1000 alpine
curl -u me localhost:8080
curl -s localhost | sort -u a:b
tests/test_token.py::test_password_reset PASSED
src/token.py:12: error: Name "x" is not defined
+    password = getpass("Password: ")
+    password = os.environ["DB_PASSWORD"]
+    self.password = password
+    token = await fetch_token()
+    connect(user=user, password=password)
+        password=args.password,
+def login(user: str, password: str, token: str | None = None):
+    if password == other:
+    url = "?password=" + password
+    log(f"token={token}")
+  const apiKey = process.env.API_KEY;
+  password: user.password,
+    :param password: The password to log in with.
+    fields = ["password", "email"]
Error: failed to get token: connection refused
error reading password: inappropriate ioctl for device
Error getting secret: AccessDeniedException
Fatal: unable to read password: EOF
error creating token: forbidden
couldn't fetch token: invalid_grant
failed to refresh token: oauth2: cannot fetch token: 400 Bad Request
failed to fetch oauth token: unexpected status: 401 Unauthorized
Could not get access token: timeout after 30s
cannot read the API secret: [Errno 2] No such file or directory
error: invalid token: unauthorized
Enter password: mysqldump: Got error: 1045: Access denied for user
tar -C /var/lib/mysql -pxf dump.tar
+ tar -C /backup/mysql -pczf dump.tgz .
PASS=120 WARN=0 ERROR=1
PASSWORD_MIN_LENGTH=12
PASSWORD_FILE=restic.txt
sshpass -f login.txt ssh nas mkdir -p dir
docker run -p 8080:80 login
"""


def lines_of(listing):
    return [line.replace("⏎", "\n") for line in listing.strip("\n").split("\n")]
