port: 8080
password: swordfish
